"""From station hours to regional hours and windows."""

from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr

from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.variables import POLLUTANTS, SUMMED
from ingest.vocabulary.windows import COMPLETE_SHARE, HOUR, WINDOW, window_of

# Further away, a station's weather says too little about the region.
WEATHER_REACH_KM = 150.0


class Averager:
    """Averages the stations of some station hours, each where it was placed at the time."""

    def __init__(self, hours: xr.Dataset, placements: pd.DataFrame, geography: Geography) -> None:
        self._stamps, self._regions = hours.indexes["time"], np.array(list(geography.regions), dtype=object)
        changes = np.unique([0, *self._stamps.searchsorted(placements["since"].unique(), "right"), len(self._stamps)])
        self._spells = []
        for first, stop in pairwise(changes):
            placed = placements[placements["since"] < self._stamps[first]].drop_duplicates("station", keep="last")
            placed = placed.set_index("station").reindex(hours["station"].values)
            inside = placed["region"].to_numpy(object)[:, None] == self._regions
            self._spells.append((slice(first, stop), placed["network"].to_numpy(object), inside))
        centres = np.array([(region.latitude, region.longitude) for region in geography.regions.values()])
        self._distances = distances_km(*centres.T, hours["latitude"], hours["longitude"])

    def hourly(self, name: str, *, measured: np.ndarray, filled: np.ndarray) -> xr.Dataset:
        """The four series of one variable by (time, region), from its values by (time, station)."""
        arrays = (*self._means(name, measured), *self._means(name, filled))
        series = zip(("measured", "measured_count", "input", "input_count"), arrays, strict=True)
        coordinates = {"time": self._stamps, "region": self._regions}
        return xr.Dataset({label: (("time", "region"), array) for label, array in series}, coordinates)

    def _means(self, name: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals, counts = np.zeros((2, len(values), len(self._regions)))
        for hours, networks, inside in self._spells:
            for network in ("urban",) if name in POLLUTANTS else ("weather", "urban"):
                members = networks == network
                _add_where_empty(totals[hours], counts[hours], values[hours][:, members], inside[members])
            if name not in POLLUTANTS:
                distances = np.where(networks == "weather", self._distances, np.nan)
                _borrow_nearest(totals[hours], counts[hours], values[hours], distances)
        return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0), counts


def over_windows(name: str, hourly: xr.Dataset) -> xr.Dataset:
    """Windows from the hours of whole windows. A count is the most stations in any of the hours."""
    per_window = WINDOW // HOUR
    series = {}
    for label in ("measured", "input"):
        values, counts = (
            hourly[key].values.reshape(-1, per_window, hourly.sizes["region"]) for key in (label, f"{label}_count")
        )
        present = np.count_nonzero(counts, axis=1)
        complete = present >= COMPLETE_SHARE * per_window
        totals = np.nansum(values, axis=1) / (1 if name in SUMMED else np.maximum(present, 1))
        series[label] = (("time", "region"), np.where(complete, totals, np.nan))
        series[f"{label}_count"] = (("time", "region"), counts.max(axis=1) * complete)
    return xr.Dataset(series, {"time": window_of(hourly.indexes["time"][::per_window]), "region": hourly["region"]})


def _add_where_empty(totals: np.ndarray, counts: np.ndarray, values: np.ndarray, inside: np.ndarray) -> None:
    present, empty, weights = ~np.isnan(values), counts == 0, inside.astype(float)
    totals += np.where(present, values, 0) @ weights * empty
    counts += present @ weights * empty


def _borrow_nearest(totals: np.ndarray, counts: np.ndarray, values: np.ndarray, distances: np.ndarray) -> None:
    for region, away in enumerate(distances):
        for station in np.argsort(away)[: np.count_nonzero(away <= WEATHER_REACH_KM)]:
            empty = np.flatnonzero(counts[:, region] == 0)
            if not empty.size:
                break
            found = empty[~np.isnan(values[empty, station])]
            totals[found, region], counts[found, region] = values[found, station], 1
