"""From features to the numbers that the networks take, and which inputs were lacking on the way."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from forecasters.regional.situation import CONCENTRATIONS, PM25, Feature
from ingest.vocabulary.errors import DustcastError

# An input is not believed when it lies outside its training range by this share of that range.
FAR_OUTSIDE = 0.6
SAMPLE = 20_000
# A range narrower than this is no range.
CONSTANT = 1e-6
# What is left of a fading feature at the longest leads.
LASTING_SHARE = 0.1


@dataclass(frozen=True)
class Column:
    """One feature, as training saw it."""

    name: str
    needs: list[str]
    group: str
    centre: float
    scale: float
    absent: float
    """What the networks get where it is unknown."""

    low: float
    high: float
    gain: float

    @classmethod
    def of(cls, feature: Feature, *, standardise: bool) -> Self:
        values = feature.values[np.isfinite(feature.values)]
        values = values[np.random.default_rng(0).integers(len(values), size=SAMPLE)] if len(values) > SAMPLE else values
        low, high = np.quantile(values, [0.001, 0.999]).tolist()
        mean = float(values.mean())
        if high - low < CONSTANT:
            centre, scale = 0.0, max(abs(high), 1.0)
        elif standardise:
            centre, scale = mean, float(values.clip(low, high).std())
        else:
            centre, scale = max(low, 0.0), high - low
        absent = 0.0 if standardise else (mean - centre) / scale
        gain = feature.gain if standardise and high - low >= CONSTANT else 1
        return cls(feature.name, list(feature.needs), feature.group, centre, scale, absent, low, high, gain)

    @property
    def margin(self) -> float:
        return FAR_OUTSIDE * (self.high - self.low)

    def far_outside(self, values: NDArray) -> NDArray[np.bool_]:
        """Measured PM2.5 has passed quality control and is always believed, as records must be."""
        if self.group == PM25 or self.margin < CONSTANT:
            return np.zeros(values.shape, dtype=bool)
        return (values < self.low - self.margin) | (values > self.high + self.margin)

    def scaled(self, values: NDArray) -> NDArray:
        """Only concentrations may lead the networks past what they have seen."""
        margin = self.margin if self.group in CONCENTRATIONS else 0
        return (np.clip(values, self.low - margin, self.high + margin) - self.centre) * (self.gain / self.scale)


@dataclass(frozen=True)
class Encoded:
    inputs: NDArray[np.float32]
    """By (row, column)."""

    lacking: dict[str, NDArray[np.bool_]]
    """Where each expected input was missing or not believed, broadcastable to (issue, region, lead)."""


def encode(
    features: Iterable[Feature], columns: list[Column], expected: dict[str, list[bool]], rows: NDArray[np.bool_]
) -> Encoded:
    """Encode the chosen `rows` of (issue, region, lead). A region uses only the inputs that are `expected` there."""
    positions = {column.name: position for position, column in enumerate(columns)}
    cells = np.empty((len(columns), rows.sum()), dtype=np.float32)
    present: dict[str, NDArray[np.bool_]] = {}
    lacking = {}
    for feature in features:
        if (position := positions.pop(feature.name, None)) is None:
            continue
        column, values = columns[position], feature.values
        if column.needs and (name := column.needs[0]) not in present:
            # The parts of a model's run are not named when the whole run is missing.
            due = _all(np.array(expected[name])[:, None], [present[other] for other in column.needs[1:]])
            lacking[name] = due & np.isnan(values)
            lacking[f"{name} (out of range)"] = outside = due & column.far_outside(values)
            present[name] = due & ~np.isnan(values) & ~outside
        known = _all(~np.isnan(values), [present[name] for name in column.needs])
        scaled = np.where(known, column.scaled(values), np.float32(column.absent))
        if feature.memory:
            leads = np.arange(rows.shape[2], dtype=np.float32)
            scaled = scaled * (LASTING_SHARE + (1 - LASTING_SHARE) * np.exp(-leads / feature.memory))
        cells[position] = np.broadcast_to(scaled, rows.shape)[rows]
    if positions:
        raise DustcastError(f"These models need {min(positions)!r}, which this release lacks; run `dustcast train`.")
    return Encoded(np.ascontiguousarray(cells.T), lacking)


def _all(first: NDArray[np.bool_], others: list[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    return reduce(np.logical_and, others, first)
