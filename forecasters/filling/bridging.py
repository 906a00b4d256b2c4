"""Carrying a series across its gaps from the readings at either end."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from forecasters.filling.filler import hours_since, hours_until

Cells = tuple[NDArray[np.intp], ...]
"""Stations and times, as `np.nonzero` gives them."""

LASTING_HOURS = 12


class Running:
    """Means of a (station, time) series over any spans of hours, leaving out NaN."""

    def __init__(self, series: NDArray) -> None:
        known = ~np.isnan(series)
        self._sums = np.zeros((len(series), series.shape[1] + 1))
        self._counts = np.zeros(self._sums.shape, np.int32)
        np.copyto(self._sums[:, 1:], series, where=known)
        self._counts[:, 1:] = known
        for totals in (self._sums, self._counts):
            np.add.accumulate(totals, axis=1, dtype=totals.dtype, out=totals)

    def total(self, stations: NDArray, first: NDArray, last: NDArray) -> tuple[NDArray, NDArray]:
        """Sum and count from hour `first` to hour `last`, both included."""
        width = self._sums.shape[1]
        start = np.clip(first, 0, width - 1)
        start, end = stations * width + start, stations * width + np.clip(last + 1, start, width - 1)
        return self._sums.take(end) - self._sums.take(start), self._counts.take(end) - self._counts.take(start)

    def mean(self, stations: NDArray, first: NDArray, last: NDArray, *, doubt: float = 1e-9) -> NDArray:
        """`doubt` is a number of imagined zeros, which shrink the mean of few readings. No readings give zero."""
        total, count = self.total(stations, first, last)
        return (total / (count + doubt)).astype(np.float32)


@dataclass(frozen=True)
class Side:
    """What lies before gap cells (step -1) or after them (step 1), no further off than `memory` hours."""

    stations: NDArray
    times: NDArray
    step: int
    memory: int
    distance: NDArray
    """Hours to the nearest reading; infinite when there is none within the memory."""

    @classmethod
    def of(cls, known: NDArray[np.bool_], cells: Cells, step: int, memory: int) -> Self:
        distance = (hours_since if step < 0 else hours_until)(known)[cells]
        return cls(cells[0], cells[1], step, memory, np.where(distance <= memory, distance, np.inf).astype(np.float32))

    @property
    def found(self) -> NDArray[np.bool_]:
        return np.isfinite(self.distance)

    def hour(self, beyond: int = 0) -> NDArray:
        """The hour of the nearest reading, or one `beyond` it."""
        return self.times + self.step * np.minimum(self.distance + beyond, self.memory).astype(int)

    def mean(self, running: Running, hours: int, *, doubt: float = 1e-9) -> NDArray:
        """Over the `hours` next to the gap."""
        ends = (self.hour(), self.hour(hours - 1))[:: self.step]
        return running.mean(self.stations, *ends, doubt=doubt) * self.found


def sides_of(known: NDArray[np.bool_], cells: Cells, *, memory: int, past_only: bool) -> list[Side]:
    return [Side.of(known, cells, step, memory) for step in ((-1,) if past_only else (-1, 1))]


def span_of(sides: list[Side]) -> tuple[NDArray, NDArray, NDArray]:
    """The stations and all the hours that the sides may see, as `Running` takes them."""
    stations, times, memory = sides[0].stations, sides[0].times, sides[0].memory
    return stations, times - memory, times + memory * (len(sides) - 1)


def fade(sides: list[Side], ends: list[NDArray], hours: float) -> NDArray:
    """The expectation of a first-order autoregression with this e-folding time, given its values at the gap's ends."""
    kept = [np.exp(-side.distance / hours) for side in sides]
    if len(sides) == 1:
        return kept[0] * ends[0]
    before, after = kept
    return (before * (1 - after**2) * ends[0] + after * (1 - before**2) * ends[1]) / (1 - (before * after) ** 2)


def bridge_residuals(running: Running, sides: list[Side], *, fleeting_hours: float) -> NDArray:
    """A station's departure from its neighbours, as a bias, a part that lasts a day and one that soon passes."""
    bias = running.mean(*span_of(sides), doubt=24)
    lasting = [0.5 * (side.mean(running, LASTING_HOURS) - bias) for side in sides]
    fleeting = [side.mean(running, 1) - bias - part for side, part in zip(sides, lasting, strict=True)]
    return bias + fade(sides, lasting, 24) + fade(sides, fleeting, fleeting_hours)


def bridge_levels(series: NDArray, *, memory: int, past_only: bool) -> NDArray:
    """Close the gaps of concentrations, which return to their mean over days. Beyond the memory, a gap stays."""
    missing = np.isnan(series)
    sides, running = sides_of(~missing, np.nonzero(missing), memory=memory, past_only=past_only), Running(series)
    usual = running.mean(*span_of(sides))
    bridged = usual + fade(sides, [side.mean(running, 1) - usual for side in sides], 48)
    closed = series.copy()
    closed[missing] = np.where(np.isfinite(nearest_reading(sides)), bridged, np.nan)
    return closed


def nearest_reading(sides: list[Side]) -> NDArray:
    return np.min([side.distance for side in sides], axis=0)


def close_gaps(series: NDArray, expected: NDArray, *, memory: int, fleeting_hours: float, past_only: bool) -> NDArray:
    """The series, with what is expected of it plus its bridged departure from that in the gaps."""
    missing = np.isnan(series)
    sides = sides_of(~missing, np.nonzero(missing), memory=memory, past_only=past_only)
    departures = bridge_residuals(Running(series - expected), sides, fleeting_hours=fleeting_hours)
    closed = series.copy()
    closed[missing] = expected[missing] + departures
    return closed
