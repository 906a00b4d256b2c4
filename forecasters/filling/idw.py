"""Filling from the stations nearby at the same hour. It needs no training, so a new archive starts with it."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from forecasters.filling.filler import Filler, by_station, station_distances
from forecasters.spatial.idw import idw_weights, weighted_mean

RADIUS_KM = 50.0
# Beyond what its neighbours' disagreement shows, a station differs from them by about this share of their level.
OWN_SHARE = 0.2


class IdwFiller(Filler):
    method = "idw"

    def estimate(self, hours: xr.Dataset, name: str, gaps: NDArray[np.bool_], *, past_only: bool) -> NDArray:
        values = by_station(hours, name)
        weights = idw_weights(station_distances(hours), radius_km=RADIUS_KM) * ~np.isnan(values).all(axis=1)
        np.fill_diagonal(weights, 0)
        stations = np.flatnonzero(gaps.any(axis=1))
        return np.hstack([_from_neighbours(values, weights[station], gaps[station]) for station in stations])


def _from_neighbours(values: NDArray, weights: NDArray, gaps: NDArray[np.bool_]) -> NDArray:
    near = np.flatnonzero(weights)
    readings = values[np.ix_(near, gaps)].T.astype(float)
    mean, square = weighted_mean(np.vstack([readings, readings**2]), weights[None, near]).reshape(2, -1)
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0) + (OWN_SHARE * mean) ** 2)])
