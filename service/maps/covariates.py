"""Land, weather and satellite covariates at the stations and the cells."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.spatial.idw import idw_weights, weighted_mean
from ingest.rasters import mean_around, shares_around
from ingest.satellites.scenes import Scene, find_scenes, sample_scene
from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import HOUR, day_of
from service.maps.periods import Period
from service.maps.readings import Readings

log = logging.getLogger(__name__)

# A land-cover class says nothing unless it makes up this share of the stations' surroundings.
LEAST_COVER = 0.03
# Scenes arrive late and an orbit passes once a day, so an hour's map takes those of this long before its end.
SCENES_LAST = 3 * HOUR
BLOCK = 20_000


@dataclass(frozen=True)
class Changing:
    """A covariate at the stations in each period, at the cells in the last, and at both on average."""

    stations: NDArray
    cells: NDArray
    usual: NDArray


def land_covariates(
    rasters: list[Path], land_cover: Path | None, points: pd.DataFrame, stations: int
) -> dict[str, NDArray]:
    """At every point, of which the first `stations` are the stations."""
    x, y = points["x"].to_numpy(), points["y"].to_numpy()
    shares = shares_around(land_cover, x, y) if land_cover else {}
    common = {
        f"cover_{code}": share
        for code, share in shares.items()
        if np.nan_to_num(share[:stations]).mean() >= LEAST_COVER
    }
    return {f"{path.stem}_{number}": mean_around(path, x, y) for number, path in enumerate(rasters, 1)} | common


def weather_covariates(weather: dict[str, Readings], points: pd.DataFrame, stations: int) -> dict[str, Changing]:
    """Weighted by inverse distance from the weather stations, which all variables share."""
    if not weather:
        log.warning("Fewer than three weather stations reported, so the map is drawn without weather.")
        return {}
    sources = next(iter(weather.values())).stations

    def at(places: pd.DataFrame, values: NDArray) -> NDArray:
        away = distances_km(places["latitude"], places["longitude"], sources["latitude"], sources["longitude"])
        return weighted_mean(values, idw_weights(away))

    summaries = np.vstack([[each.means.iloc[-1], each.means.mean()] for each in weather.values()])
    spread = np.hstack([at(points.iloc[first : first + BLOCK], summaries) for first in range(0, len(points), BLOCK)])
    return {
        name: Changing(at(points.iloc[:stations], each.means.to_numpy()), last[stations:], usual)
        for (name, each), last, usual in zip(weather.items(), spread[::2], spread[1::2], strict=True)
    }


def satellite_covariates(
    folder: Path, variable: str, period: Period, ends: pd.DatetimeIndex, points: pd.DataFrame, stations: int
) -> tuple[dict[str, Changing], NDArray]:
    """Each product that bears on the variable, and the share of the period's days on which one saw each cell."""
    length = max(period.length, SCENES_LAST)
    scenes = [
        s for s in find_scenes(folder) if variable in s.product.pollutants and ends[0] - length < s.time <= period.end
    ]
    tallies: dict[str, _Tally] = {}
    days_seen = np.zeros(len(points) - stations)
    for _, same_day in groupby(scenes, lambda scene: day_of(scene.time) if period.length > HOUR else None):
        seen = np.zeros(len(days_seen), dtype=bool)
        for scene, values in _readable(same_day, points):
            within = (ends - length < scene.time) & (scene.time <= ends)
            tallies.setdefault(scene.product.name, _Tally(len(ends), stations, len(points))).add(values, within)
            seen |= within[-1] & ~np.isnan(values[stations:])
        days_seen += seen
    if not tallies:
        log.warning("No scene in %s shows %s here for %s, so the map is drawn without.", folder, variable, period)
    coverage = days_seen / np.ceil(period.length / (24 * HOUR))
    return {name: tallies[name].means() for name in sorted(tallies)}, coverage


class _Tally:
    """Sums and counts of one product's scenes, which are too many to keep."""

    def __init__(self, periods: int, stations: int, points: int) -> None:
        self.parts = np.zeros((2, periods, stations)), np.zeros((2, points - stations)), np.zeros((2, points))

    def add(self, values: NDArray, within: NDArray) -> None:
        stations, cells, usual = self.parts
        addition = np.array([np.nan_to_num(values), ~np.isnan(values)])
        stations[:, within] += addition[:, None, : stations.shape[-1]]
        cells += within[-1] * addition[:, stations.shape[-1] :]
        usual += addition

    def means(self) -> Changing:
        return Changing(*(total / np.where(count, count, np.nan) for total, count in self.parts))


def _readable(scenes: Iterator[Scene], points: pd.DataFrame) -> Iterator[tuple[Scene, NDArray]]:
    """One broken download must not stop a month of maps."""
    for scene in scenes:
        try:
            values = sample_scene(scene, points["latitude"].to_numpy(), points["longitude"].to_numpy())
        except DustcastError as error:
            log.warning("%s", error)
            continue
        if not np.isnan(values).all():
            yield scene, values
