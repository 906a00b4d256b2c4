"""What the default filler's network knows about a gap. No input names a station, so it serves new ones too."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from forecasters.filling.bridging import Running, Side, fade
from forecasters.filling.cases import MEMORY, USUAL_ERROR, Cases, daily_cycle
from forecasters.filling.regression import WEEK
from ingest.vocabulary.variables import POLLUTANTS

SHOWN_NEIGHBOURS = 6


def features(cases: Cases) -> NDArray[np.float32]:
    """(gap, input). Differences are in the cases' unit, and squashed so that a dust storm stays in range."""
    near, weights = _strongest_neighbours(cases)
    differences = [*_estimates(cases), *_roughness(cases), *_neighbours(cases, near)]
    shares = [*_circumstances(cases), *(3 * weights), *_at(cases.scene.first.known, near, cases.times)]
    for side, quiet in zip(cases.sides, cases.quiet_sides, strict=True):
        differences += [*_course(cases, side, quiet), *_edge(cases, side)]
        shares += _reach(cases, side, quiet)
    scaled = np.vstack([np.array(differences, np.float32) / cases.unit, _companion(cases)])
    inputs = np.vstack([np.arcsinh(scaled / 2), np.array(shares, np.float32)])
    inputs[np.isnan(inputs)] = 0
    return inputs.T


def _at(series: NDArray, rows: NDArray, times: NDArray) -> NDArray:
    return series.take(rows * series.shape[1] + np.clip(times, 0, series.shape[1] - 1))


def _estimates(cases: Cases) -> Iterator[NDArray]:
    first, cells = cases.scene.first, (cases.stations, cases.times)
    yield from (other - cases.root for other in (cases.expected, first.values[cells], first.around[cells]))
    yield from ((cases.level - cases.root) / 3, cases.root / 8, cases.departures.mean(*cases.span), cases.spread())


def _roughness(cases: Cases) -> Iterator[NDArray]:
    """Whether the station's departures are noise or last, and how restless the air is."""
    for lag in (1, 6):
        steps = abs(cases.residuals[:, lag:] - cases.residuals[:, :-lag])
        yield Running(steps).mean(cases.rows, cases.span[1], cases.span[2] - lag)
    hours = cases.times + np.arange(-6, 1 if cases.scene.past_only else 7)[:, None]
    yield abs(np.diff(_at(cases.fit.expected, cases.rows, hours), axis=0)).mean(axis=0)


def _circumstances(cases: Cases) -> Iterator[NDArray]:
    yield cases.fit.cover[cases.rows, cases.times]
    yield cases.errors.total(*cases.span)[1] / MEMORY
    yield from daily_cycle(cases.times)
    yield from (np.full(len(cases.times), name == cases.scene.name) for name in POLLUTANTS)


def _reach(cases: Cases, side: Side, quiet: Side) -> Iterator[NDArray]:
    """How far off the readings are on one side."""
    yield 1 / side.distance
    yield from (np.exp(-side.distance / hours) for hours in (4, 16, 100))
    yield from (np.exp(-quiet.distance / hours) for hours in (2, 10))
    yield _at(cases.fit.cover, cases.rows, side.hour()) * side.found
    for lag in (1, 2):
        yield _at(cases.fit.cover, cases.rows, cases.times + side.step * lag)
        yield _at(cases.scene.first.known, cases.stations, side.hour(lag)) * side.found


def _course(cases: Cases, side: Side, quiet: Side) -> Iterator[NDArray]:
    """Where the neighbourhood is heading on one side, and was heading where it fell silent."""
    for lag in (1, 2, 3, 6, 12):
        yield _at(cases.fit.expected, cases.rows, cases.times + side.step * lag) - cases.expected
    heard = _at(cases.fit.expected, cases.rows, quiet.hour())
    yield heard - cases.expected
    yield from (heard - _at(cases.fit.expected, cases.rows, quiet.hour(lag)) for lag in (1, 3))


def _edge(cases: Cases, side: Side) -> Iterator[NDArray]:
    """The station's own readings on one side: their level, trend and departures, also at this hour of other days."""
    own, expected = cases.scene.guess.values, cases.fit.expected
    edge, expected_edge = _at(own, cases.stations, side.hour()), _at(expected, cases.rows, side.hour())
    yield (edge - cases.root) * side.found
    for lag in (1, 2, 4):
        yield (edge - _at(own, cases.stations, side.hour(lag))) * side.found
        yield (expected_edge - _at(expected, cases.rows, side.hour(lag))) * side.found
    yield from (side.mean(cases.departures, hours, doubt=hours / 8) for hours in (1, 2, 4, 12, 48, MEMORY))
    yield from (side.mean(cases.errors, hours) for hours in (4, 24))
    other_days = cases.times + side.step * 24 * np.arange(1, 8)[:, None]
    yield cases.departures.mean(cases.rows, other_days - 1, other_days + 1).mean(axis=0)


def _strongest_neighbours(cases: Cases) -> tuple[NDArray, NDArray]:
    """Stations and weights as (rank, gap)."""
    order = np.argsort(-cases.fit.weights, axis=2, kind="stable")[..., :SHOWN_NEIGHBOURS]
    near, weights = (
        np.take_along_axis(table, order, axis=2)[cases.rows, cases.times // WEEK].T
        for table in (cases.fit.neighbours, cases.fit.weights)
    )
    return near, weights


def _neighbours(cases: Cases, near: NDArray) -> Iterator[NDArray]:
    """What each neighbour alone suggests, by its usual offset and by its offset at the gap's ends."""
    values, real = cases.scene.guess.values, near != cases.stations
    now = _at(values, near, cases.times)
    offset = cases.level - cases.scene.levels.mean(near, *cases.span[1:])
    usual = (now + offset - cases.root) * real
    ends = [_at(values, cases.stations, side.hour()) - _at(values, near, side.hour()) - offset for side in cases.sides]
    recent = (usual + fade(cases.sides, [np.nan_to_num(end) for end in ends], 8)) * real
    yield from (*usual, *np.sort(usual, axis=0), usual.std(axis=0), *recent, *np.sort(recent, axis=0))
    for side in cases.sides:
        yield from (_at(values, near[:3], cases.times + side.step) - now[:3]) * real[:3]


def _companion(cases: Cases) -> NDArray[np.float32]:
    """What the station's other pollutant does meanwhile, in its own unit; zeros where that is missing too."""
    if (companion := cases.companion) is None:
        return np.zeros((3 + 3 * len(cases.sides), len(cases.times)), np.float32)
    cells = cases.rows, cases.times
    departures = companion.values - companion.around
    usual = Running(np.where(companion.known, departures, np.nan)).mean(*cases.span)
    unit = USUAL_ERROR * np.maximum(Running(companion.values).mean(*cases.span), 1e-4)
    now = companion.values[cells]
    rows = [2 * unit, departures[cells] - usual, now - cases.root * unit / cases.unit]
    for side in cases.sides:
        rows.append((_at(departures, cases.rows, side.hour()) - usual) * side.found)
        rows.append(_at(departures, cases.rows, cases.times + side.step) - usual)
        rows.append((_at(companion.values, cases.rows, side.hour()) - now) * side.found)
    return np.array(rows, np.float32) / unit * companion.known[cells]
