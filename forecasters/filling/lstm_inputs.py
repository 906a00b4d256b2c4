"""The inputs of the published LSTM: the nearest weather station, the neighbouring stations and Getis-Ord Gi*."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from forecasters.filling.filler import REACH_KM, by_station, station_distances
from forecasters.spatial.idw import idw_weights, weighted_mean

WEATHER = ("temperature", "rain", "wind_u", "wind_v", "humidity", "pressure")
NEIGHBOURS = 6
CLUSTER_STATIONS = 31


def with_nearest_weather(hours: xr.Dataset) -> xr.Dataset:
    """Give every station each hour's weather from the nearest one that reports it."""
    # At so high a power, the nearest station has all the weight unless another is about as near.
    weights = idw_weights(station_distances(hours), power=32)
    borrowed = {name: weighted_mean(by_station(hours, name).T, weights) for name in WEATHER if name in hours}
    return hours.assign({name: (("time", "station"), values) for name, values in borrowed.items()})


@dataclass(frozen=True)
class Surroundings:
    """Each station's partners, as positions among the stations."""

    weights: NDArray
    """Inverse distance weights of all the others within reach."""
    neighbours: NDArray
    """(station, rank): the nearest that are under half missing, standing in for the paper's adjoining districts."""
    cluster: NDArray[np.bool_]
    """Its nearest stations, among which Gi* is taken."""
    adjoining: NDArray[np.bool_]
    """Those of them whose Thiessen polygon touches its own."""

    @classmethod
    def of(cls, hours: xr.Dataset, name: str) -> Self:
        distances = station_distances(hours)
        weights = idw_weights(distances, radius_km=REACH_KM).astype(np.float32)
        np.fill_diagonal(weights, 0)
        ranked = np.argsort(-weights * (np.isnan(by_station(hours, name)).mean(axis=1) < 0.5), axis=1, kind="stable")
        neighbours = ranked[:, np.arange(NEIGHBOURS) % len(weights)]
        cluster = (np.argsort(np.argsort(-weights, axis=1), axis=1) < CLUSTER_STATIONS) & (weights > 0)
        return cls(weights, neighbours, cluster, cluster & _adjoining(hours))

    def inputs(self, hours: xr.Dataset, name: str) -> NDArray[np.float32]:
        """(station, time, input). A station's own readings are never among them, as they are absent in a gap."""
        values = by_station(hours, name)
        around = weighted_mean(values.T, self.weights).T
        usable = np.take_along_axis(self.weights, self.neighbours, axis=1) > 0
        neighbours = [
            np.where(np.isnan(values[near]) | ~real[:, None], around, values[near])
            for near, real in zip(self.neighbours.T, usable.T, strict=True)
        ]
        weather = [by_station(hours, name) for name in WEATHER if name in hours]
        return np.stack([*neighbours, getis_ord(values, around, self.cluster, self.adjoining), *weather], axis=-1)


def getis_ord(values: NDArray, own: NDArray, cluster: NDArray, adjoining: NDArray) -> NDArray[np.float32]:
    """Gi* by (station, time): how far the sum over a station and those adjoining lies from the cluster's expectation.

    It is in standard deviations, so a hot spot is positive. `own` stands in for each station's reading.
    """
    known, readings = ~np.isnan(values), np.nan_to_num(values).astype(float)
    count, inner = cluster @ known.astype(float) + 1, adjoining @ known.astype(float) + 1
    mean = (cluster @ readings + own) / count
    variance = (cluster @ readings**2 + own.astype(float) ** 2) / count - mean**2
    scatter = np.sqrt(np.maximum(variance, 0) * inner * (count - inner) / np.maximum(count - 1, 1))
    return ((adjoining @ readings + own - mean * inner) / np.where(scatter > 0, scatter, np.inf)).astype(np.float32)


def _adjoining(hours: xr.Dataset) -> NDArray[np.bool_]:
    """Thiessen polygons touch where their stations share a Delaunay triangle."""
    north = hours.latitude.values
    points = np.column_stack([hours.longitude.values * np.cos(np.radians(north)), north])
    placed = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(np.unique(points[placed], axis=0)) < 4:
        return np.ones((len(points), len(points)), bool)
    corners = placed[Delaunay(points[placed], qhull_options="QJ").simplices]
    touching = np.zeros((len(points), len(points)), bool)
    touching[corners[:, :, None], corners[:, None]] = True
    return touching
