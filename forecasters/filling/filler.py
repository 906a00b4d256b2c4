"""What every filler shares: which gaps may be filled, and the form of the answer."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.variables import POLLUTANTS
from ingest.vocabulary.windows import CLOSED_AFTER, HOUR

# No past-only fill looks further back.
CONTEXT = CLOSED_AFTER
CONTEXT_HOURS = CONTEXT // HOUR
# Stations further apart say too little about each other's hours.
REACH_KM = 100.0
# The 80 % interval of a fill reaches this many standard deviations either way.
Z_80 = 1.2816
POLLUTANTS_AT_ONCE = 2


class Filler(ABC):
    method: ClassVar[str]

    @abstractmethod
    def estimate(self, hours: xr.Dataset, name: str, gaps: NDArray[np.bool_], *, past_only: bool) -> NDArray:
        """Value and standard deviation (2, gap) at the gaps of a (station, time) mask; NaN without a basis."""

    def fill(self, hours: xr.Dataset, *, past_only: bool, since: pd.Timestamp | None = None) -> xr.Dataset:
        """`<pollutant>` and `<pollutant>_sd` at the gaps after `since` that can be filled, and NaN elsewhere."""
        used = source_stations(hours)
        sources = hours if len(used) == hours.sizes["station"] else hours.isel(station=used)
        first = 0 if since is None else int(hours.indexes["time"].searchsorted(since, side="right"))

        def fill_one(name: str) -> NDArray[np.float32]:
            gaps = open_gaps(by_station(sources, name), past_only=past_only)
            gaps[:, :first] = False
            cells = np.full((2, hours.sizes["time"], hours.sizes["station"]), np.nan, np.float32)
            if gaps.any():
                stations, times = np.nonzero(gaps)
                value, spread = self.estimate(sources, name, gaps, past_only=past_only)
                cells[:, times, used[stations]] = np.maximum(value, 0), np.where(np.isnan(value), np.nan, spread)
            return cells

        fills, names = xr.Dataset(coords=hours.coords), pollutants_of(hours)
        with ThreadPoolExecutor(POLLUTANTS_AT_ONCE) as pool:
            for name, (value, spread) in zip(names, pool.map(fill_one, names), strict=True):
                fills[name], fills[f"{name}_sd"] = (("time", "station"), value), (("time", "station"), spread)
        return fills


def pollutants_of(hours: xr.Dataset) -> list[str]:
    return [name for name in POLLUTANTS if name in hours]


def source_stations(hours: xr.Dataset) -> NDArray[np.intp]:
    """The positions of the stations that fill and are filled: those that measure a pollutant and are not abroad."""
    measuring = np.zeros(hours.sizes["station"], bool)
    for name in pollutants_of(hours):
        measuring |= ~np.isnan(hours[name].values).all(axis=hours[name].get_axis_num("time"))
    return np.flatnonzero(measuring & (hours.network.values != "upwind"))


def by_station(hours: xr.Dataset, name: str) -> NDArray[np.float32]:
    """One variable as (station, time), the layout in which fillers work."""
    return np.ascontiguousarray(hours[name].transpose("station", "time").values, dtype=np.float32)


def station_distances(hours: xr.Dataset) -> NDArray[np.float64]:
    """Kilometres between stations; NaN where a position is unknown."""
    place = hours.latitude.values, hours.longitude.values
    return distances_km(*place, *place)


def hours_since(known: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Along the last axis, hours since the latest known one: 0 at it, and over `CONTEXT_HOURS` before the first."""
    clock = np.arange(known.shape[-1], dtype=np.int32)
    return clock - np.maximum.accumulate(np.where(known, clock, np.int32(-CONTEXT_HOURS - 1)), axis=-1)


def hours_until(known: NDArray[np.bool_]) -> NDArray[np.int32]:
    return hours_since(known[..., ::-1])[..., ::-1]


def open_gaps(values: NDArray, *, past_only: bool) -> NDArray[np.bool_]:
    """The missing hours within `CONTEXT` of a reading, which for past-only fills comes before them."""
    known = ~np.isnan(values)
    near = hours_since(known) <= CONTEXT_HOURS
    return ~known & (near if past_only else near | (hours_until(known) <= CONTEXT_HOURS))
