"""The default filler's linear estimate of each gap, in square roots of the concentration.

A past-only estimate reads back two guess memories, the regression's weeks with the current one, and `MEMORY`. Together
they fit into the filler's context, so it is the same wherever the hours begin.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from forecasters.filling.bridging import Running, bridge_residuals, close_gaps, nearest_reading, sides_of, span_of
from forecasters.filling.filler import by_station
from forecasters.filling.guess import Guess, closeness_of, first_guess
from forecasters.filling.regression import WEEK, Fit, regress
from ingest.vocabulary.windows import to_seconds

# The pollutant at the same station that says most about each one.
COMPANIONS = {"pm25": "pm10", "pm10": "pm25", "o3": "no2", "no2": "o3", "co": "no2", "so2": "no2"}
MEMORY = 216
FLEETING_HOURS = 2.5
# Retrospectively, fits and guesses improve each other in turn, until a round changes under this share of the whole.
SETTLED = 0.002
# Momentum carries news across a wide outage in half the rounds, but would diverge over many.
MOMENTUM = 0.7
MOST_REFINEMENTS = 4
# A station's usual error, as a share of its level, until its readings show otherwise.
USUAL_ERROR = 0.08
# With no reading from the station or a neighbour within this many hours, a fill would be climatology.
LONGEST_SILENCE = 24
# Stations are described in groups of about this many hours, which bounds the memory.
GROUP_CELLS = 500_000


class Scene:
    """One pollutant at every station, padded to whole calendar weeks."""

    def __init__(self, hours: xr.Dataset, name: str, *, past_only: bool) -> None:
        self.hours, self.name, self.past_only = hours, name, past_only
        self.lead_in = to_seconds(hours.time.values[0]) // 3600 % WEEK
        self.closeness = closeness_of(hours)
        self.roots = self._roots(name)
        self.companion_roots = self._roots(COMPANIONS[name]) if COMPANIONS[name] in hours else None
        self.first = self.guess = first_guess(self.roots, self.closeness, slice(None), past_only=past_only)
        if not past_only:
            self._refine()
        self.levels = Running(self.guess.values)

    def cases(self, gaps: NDArray[np.bool_]) -> Iterator["Cases"]:
        """The gaps of a (station, time) mask, in its order."""
        wanting = np.flatnonzero(gaps.any(axis=1))
        first_week = max(self.lead_in + int(gaps.any(axis=0).argmax()) - MEMORY, 0) // WEEK
        for stations in np.array_split(wanting, min(len(wanting), len(wanting) * gaps.shape[1] // GROUP_CELLS + 1)):
            companion = self._companion(stations)
            extras = self._extras(stations, companion)
            fit = regress(self.guess, extras, self.closeness, stations, past_only=self.past_only, first_week=first_week)
            yield Cases(self, stations, gaps[stations], fit, companion)

    def _roots(self, name: str) -> NDArray[np.float32]:
        padding = (self.lead_in, -(self.lead_in + self.hours.sizes["time"]) % WEEK)
        return np.pad(np.sqrt(np.maximum(by_station(self.hours, name), 0)), ((0, 0), padding), constant_values=np.nan)

    def _refine(self) -> None:
        stations = np.arange(len(self.roots))
        extras = self._extras(stations, self._companion(stations))
        previous = None
        for _ in range(MOST_REFINEMENTS):
            expected = regress(self.guess, extras, self.closeness, stations, past_only=False).expected
            values = close_gaps(self.roots, expected, memory=MEMORY, fleeting_hours=FLEETING_HOURS, past_only=False)
            step = np.zeros_like(values) if previous is None else np.nan_to_num(values - previous)
            change = np.nansum(abs(values - self.guess.values)) / (np.nansum(values) + 1e-9)
            self.guess, previous = replace(self.guess, values=values + MOMENTUM * step), values
            if change < SETTLED:
                break

    def _companion(self, stations: NDArray) -> Guess | None:
        if self.companion_roots is None:
            return None
        return first_guess(self.companion_roots, self.closeness, stations, past_only=self.past_only)

    def _extras(self, stations: NDArray, companion: Guess | None) -> NDArray:
        """The time of day, and how far the companion pollutant departs from its neighbours."""
        daily = np.broadcast_to(daily_cycle(np.arange(self.roots.shape[1])), (len(stations), 4, self.roots.shape[1]))
        return daily if companion is None else np.hstack([daily, (companion.values - companion.around)[:, None]])


class Cases:
    """The gaps of some stations, one entry for each."""

    def __init__(
        self, scene: Scene, stations: NDArray, gaps: NDArray[np.bool_], fit: Fit, companion: Guess | None
    ) -> None:
        self.scene, self.fit, self.companion = scene, fit, companion
        self.rows, times = np.nonzero(gaps)
        self.stations, self.times = stations[self.rows], times + scene.lead_in
        self.sides, self.quiet_sides = (
            sides_of(reported[stations], (self.rows, self.times), memory=MEMORY, past_only=scene.past_only)
            for reported in (scene.first.known, scene.first.heard)
        )
        self.span = span_of(self.sides)
        self.residuals = scene.roots[stations] - fit.expected
        self.departures, self.errors = Running(self.residuals), Running(abs(self.residuals))
        self.expected = fit.expected[self.rows, self.times]
        bridged = bridge_residuals(self.departures, self.sides, fleeting_hours=FLEETING_HOURS)
        self.silence = nearest_reading(self.quiet_sides)
        self.root = np.where(self.silence <= LONGEST_SILENCE, np.maximum(self.expected + bridged, 0), np.nan)
        self.level = np.maximum(scene.levels.mean(self.stations, *self.span[1:]), 1e-4)
        # Inputs and outputs of the network are in this unit, so that it serves any pollutant, network and year.
        self.unit = USUAL_ERROR * self.level

    def spread(self) -> NDArray:
        """A rough size of the root's error: the station's usual one, and more as a silence goes on."""
        total, count = self.errors.total(*self.span)
        usual = (total + 12 * self.unit) / (count + 12)
        return (1.55 * usual + 3 * self.unit * np.sqrt(1 - np.exp(-self.silence / 18))).astype(np.float32)


def daily_cycle(times: NDArray) -> NDArray[np.float32]:
    angles = times % 24 * np.float32(np.pi / 12)
    return np.array([np.sin(angles), np.cos(angles), np.sin(2 * angles), np.cos(2 * angles)], np.float32)
