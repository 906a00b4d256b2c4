"""Flags for doubtful readings. An hour's flag never needs a later hour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ingest.quality.limits import FLATS, LOWEST_UPWIND_PM, RANGES, SATURATED_PM, SPIKE_MARGINS, Flat
from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.variables import FLAGS
from ingest.vocabulary.windows import HOUR

CONTEXT = 168 * HOUR
NEIGHBOUR_KM = 50.0
LEAST_NEIGHBOURS = 2
SPIKE_RATIO = 4.0
RECENT_HOURS = 3


@dataclass(frozen=True)
class Block:
    """An operator's distrust of a station over `(start, end]`."""

    station: str
    variables: Sequence[str]
    start: pd.Timestamp = pd.Timestamp.min
    end: pd.Timestamp = pd.Timestamp.max


def flag_hours(hours: xr.Dataset, *, blocks: Sequence[Block] = (), spike_ratio: float = SPIKE_RATIO) -> xr.Dataset:
    """Each reading's position in `FLAGS`, given the `CONTEXT` before it; 0 where it is sound or missing."""
    neighbours = _neighbours(hours)
    flags = {
        name: (("time", "station"), _flag(hours[name].transpose("time", "station"), neighbours, blocks, spike_ratio))
        for name in RANGES
        if name in hours
    }
    return xr.Dataset(flags, coords=hours.coords)


def _neighbours(hours: xr.Dataset) -> NDArray[np.bool_]:
    place = hours.latitude.values, hours.longitude.values
    near = (distances_km(*place, *place) <= NEIGHBOUR_KM) & (hours.network.values != "upwind")
    np.fill_diagonal(near, False)
    return near


def _flag(readings: xr.DataArray, neighbours: NDArray, blocks: Sequence[Block], spike_ratio: float) -> NDArray:
    name = str(readings.name)
    flags = np.zeros(readings.shape, np.uint8)
    flags[_out_of_range(readings)] = FLAGS.index("range")
    _mark_blocked(flags, readings, blocks)
    values = np.where(flags, np.nan, readings.values)
    if name in SPIKE_MARGINS:
        flags[_spikes(values, neighbours, SPIKE_MARGINS[name], spike_ratio)] = FLAGS.index("spike")
    if name in FLATS:
        times, stations = _stuck(values, FLATS[name])
        alone = ~_saturated_together(values, neighbours, times, stations) if name.startswith("pm") else slice(None)
        flags[times[alone], stations[alone]] = FLAGS.index("stuck")
    return flags


def _out_of_range(readings: xr.DataArray) -> NDArray[np.bool_]:
    lowest, highest = RANGES[str(readings.name)]
    abroad = (readings.network.values == "upwind") & str(readings.name).startswith("pm")
    return (readings.values < np.where(abroad, LOWEST_UPWIND_PM, lowest).astype("f4")) | (readings.values > highest)


def _mark_blocked(flags: NDArray, readings: xr.DataArray, blocks: Sequence[Block]) -> None:
    times, stations = readings.indexes["time"], readings.indexes["station"]
    for block in blocks:
        if readings.name in block.variables and block.station in stations:
            station = stations.get_loc(block.station)
            blocked = (times > block.start) & (times <= block.end) & ~np.isnan(readings.values[:, station])
            flags[blocked, station] = FLAGS.index("blocked")


def _stuck(values: NDArray, flat: Flat) -> tuple[NDArray, NDArray]:
    """The hours of a run of equal readings from the one that makes it too long; a missing hour ends a run."""
    repeats = np.zeros(values.shape[::-1], bool)
    repeats[:, 1:] = (values[1:] == values[:-1]).T
    edges = np.flatnonzero(np.diff(repeats.ravel(), append=False))
    long = edges[1::2] - edges[::2] + 1 >= flat.hours
    firsts, lasts = edges[::2][long], edges[1::2][long]
    patience = np.where(values.T[np.divmod(firsts, len(values))] <= flat.low, flat.low_hours, flat.hours)
    counts = np.maximum(lasts - firsts + 2 - patience, 0).astype(int)
    stations, times = np.divmod(np.repeat(lasts + 1 - counts.cumsum(), counts) + np.arange(counts.sum()), len(values))
    return times, stations


def _saturated_together(values: NDArray, neighbours: NDArray, times: NDArray, stations: NDArray) -> NDArray[np.bool_]:
    high = values[times, stations] >= SATURATED_PM
    high[high] = ((values[times[high]] >= SATURATED_PM / 2) & neighbours[stations[high]]).any(axis=1)
    return high


def _spikes(values: NDArray, neighbours: NDArray, margin: float, ratio: float) -> tuple[NDArray, NDArray]:
    """Readings far above the station's own last hours, and above all its neighbours in this hour and those.

    The station's level is the median of its last hours, so a local episode that lasts is believed from its third.
    Without enough neighbours to contradict it, as on an island where dust arrives first, a reading stands.
    """
    times, stations = np.nonzero(values[RECENT_HOURS:] > margin)
    times += RECENT_HOURS
    recent = np.sort([values[times - lag, stations] for lag in range(1, RECENT_HOURS + 1)], axis=0)
    level = np.nan_to_num(np.where(np.isnan(recent[-1]), recent[0], recent[RECENT_HOURS // 2]))
    sudden = values[times, stations] > np.maximum(ratio * level, level + margin)
    times, stations = times[sudden], stations[sudden]
    around = np.fmax.reduce([values[times - lag] for lag in range(RECENT_HOURS + 1)])
    highest = np.fmax.reduce(around, axis=1, where=neighbours[stations], initial=0)
    witnesses = (neighbours[stations] & ~np.isnan(values[times])).sum(axis=1)
    lone = (witnesses >= LEAST_NEIGHBOURS) & (values[times, stations] > np.maximum(ratio * highest, highest + margin))
    return times[lone], stations[lone]
