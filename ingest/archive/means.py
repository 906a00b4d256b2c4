"""From station hours to regional hours and windows."""

from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr

from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.variables import POLLUTANTS, SUMMED
from ingest.vocabulary.windows import COMPLETE_SHARE, HOUR, WINDOW

# Further away, a station's weather says too little about the region.
WEATHER_REACH_KM = 150.0

Means = tuple[np.ndarray, np.ndarray]
"""Values, and the number of stations behind each, by (time, region)."""


class Averager:
    """Averages the stations of some station hours, each where it was placed at the time."""

    def __init__(self, hours: xr.Dataset, placements: pd.DataFrame, geography: Geography) -> None:
        stamps, regions = hours.indexes["time"], pd.Index(geography.regions)
        changes = np.unique([0, *stamps.searchsorted(placements["since"].unique(), "right"), len(stamps)])
        self._spells = []
        for first, stop in pairwise(changes):
            placed = placements[placements["since"] < stamps[first]].drop_duplicates("station", keep="last")
            placed = placed.set_index("station").reindex(hours["station"].values)
            networks = placed["network"].to_numpy(object)
            self._spells.append((slice(first, stop), networks, regions.get_indexer(placed["region"])))
        centres = np.array([(region.latitude, region.longitude) for region in geography.regions.values()])
        self._distances = distances_km(centres[:, 0], centres[:, 1], hours["latitude"], hours["longitude"])

    def hourly(self, name: str, values: np.ndarray) -> Means:
        """Pollutants come from urban stations. Weather comes from weather stations, else urban, else the nearest."""
        totals, counts = np.zeros((2, len(values), len(self._distances)))
        for hours, networks, regions in self._spells:
            for network in ("urban",) if name in POLLUTANTS else ("weather", "urban"):
                _add_where_empty(
                    totals[hours], counts[hours], values[hours], np.where(networks == network, regions, -1)
                )
            if name not in POLLUTANTS:
                distances = np.where(networks == "weather", self._distances, np.nan)
                _borrow_nearest(totals[hours], counts[hours], values[hours], distances)
        return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0), counts


def over_windows(name: str, hourly: Means) -> Means:
    """Windows from the hours of whole windows. A count is the most stations in any of the hours."""
    per_window = WINDOW // HOUR
    values, counts = (array.reshape(-1, per_window, array.shape[1]) for array in hourly)
    present = np.count_nonzero(counts, axis=1)
    complete = present >= COMPLETE_SHARE * per_window
    totals = np.nansum(values, axis=1) / (1 if name in SUMMED else np.maximum(present, 1))
    return np.where(complete, totals, np.nan), counts.max(axis=1) * complete


def _add_where_empty(totals: np.ndarray, counts: np.ndarray, values: np.ndarray, regions: np.ndarray) -> None:
    regions = np.where(np.isnan(values).all(axis=0), -1, regions)
    for region in np.unique(regions[regions >= 0]):
        members, empty = values[:, regions == region], counts[:, region] == 0
        totals[:, region] += np.nansum(members, axis=1, dtype=float) * empty
        counts[:, region] += np.count_nonzero(~np.isnan(members), axis=1) * empty


def _borrow_nearest(totals: np.ndarray, counts: np.ndarray, values: np.ndarray, distances: np.ndarray) -> None:
    for region, away in enumerate(distances):
        for station in np.argsort(away)[: np.count_nonzero(away <= WEATHER_REACH_KM)]:
            empty = np.flatnonzero(counts[:, region] == 0)
            if not empty.size:
                break
            found = empty[~np.isnan(values[empty, station])]
            totals[found, region], counts[found, region] = values[found, station], 1
