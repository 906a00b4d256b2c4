"""WRF and WRF-Chem output."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from ingest.readers import units
from ingest.readers.errors import BadFileError
from ingest.readers.grids.columns import Columns
from ingest.readers.grids.quantities import earth_relative
from ingest.readers.grids.reduction import Part

# WRF's name, the variable, and the unit of a file that has lost its attributes.
NEAR_GROUND = (
    ("T2", "temperature", "K"),
    ("PSFC", "pressure", "Pa"),
    ("PBLH", "mixing_height", "m"),
    ("SWDOWN", "radiation", "W m-2"),
    ("U10", "wind_u", "m s-1"),
    ("V10", "wind_v", "m s-1"),
    ("PM2_5_DRY", "pm25", "ug m-3"),
    ("PM10", "pm10", "ug m-3"),
    *((gas, gas, "ppmv") for gas in units.GRAMS_PER_MOLE),
)
BASE_POTENTIAL_TEMPERATURE = 300
POISSON = 2 / 7


def run_of(dataset: xr.Dataset) -> tuple[str, pd.Timestamp]:
    start = dataset.attrs.get("SIMULATION_START_DATE") or dataset.attrs.get("START_DATE")
    return "wrf", _parsed([start])[0] if start else _times(dataset)[0]


def read_parts(dataset: xr.Dataset, points: pd.DataFrame) -> Iterator[Part]:
    latitude, longitude = (dataset[name].isel(Time=0, missing_dims="ignore") for name in ("XLAT", "XLONG"))
    columns = Columns.at_points(dataset, latitude, longitude, points)
    if not np.allclose(dataset["XLAT"][..., 0, 0], latitude[0, 0]):
        raise BadFileError("its nest moves with the weather; import a fixed domain")
    model, start = run_of(dataset)
    times = _times(dataset)
    values = _turned(columns, _near_ground(columns) | _on_levels(columns))
    fields = [field for variable, steps in values.items() for field in columns.fields(variable, times, times, steps)]
    if "RAINNC" in dataset:
        later = times > start
        fields += columns.fields("rain", [start] * later.sum(), times[later], _rain(columns)[later])
    yield Part(model, start, columns.sample.spacing_km, fields)


def _near_ground(columns: Columns) -> dict[str, np.ndarray]:
    ground = columns.dataset.isel(bottom_top=0, missing_dims="ignore")
    values = {
        variable: columns.read(variable, ground[name], unit) for name, variable, unit in NEAR_GROUND if name in ground
    }
    if "Q2" in ground and {"temperature", "pressure"} <= values.keys():
        ratio = _raw(columns, "Q2")
        values["humidity"] = units.humidity_from_mixing_ratio(values["temperature"], values["pressure"], ratio)
    return values


def _on_levels(columns: Columns) -> dict[str, np.ndarray]:
    held = columns.dataset.variables.keys()
    if not {"P", "PB"} <= held:
        return {}
    pressure = (_raw(columns, "P") + _raw(columns, "PB")) / 100
    profiles = {variable: _raw(columns, name) for name, variable in (("U", "wind_u"), ("V", "wind_v")) if name in held}
    if {"PH", "PHB"} <= held:
        profiles["height"] = (_raw(columns, "PH") + _raw(columns, "PHB")) / units.GRAVITY
    if "T" in held:
        kelvin = (_raw(columns, "T") + BASE_POTENTIAL_TEMPERATURE) * (pressure / 1000) ** POISSON
        profiles["temperature"] = celsius = kelvin - units.ZERO_CELSIUS
        if "QVAPOR" in held:
            profiles["humidity"] = units.humidity_from_mixing_ratio(celsius, pressure, _raw(columns, "QVAPOR"))
    return {
        f"{variable}_{level}": _at_level(profile, pressure, level)
        for level in (850, 925)
        for variable, profile in profiles.items()
    }


def _at_level(profile: np.ndarray, pressure: np.ndarray, level: int) -> np.ndarray:
    """From (time, layer, point), in the logarithm of pressure; missing where the level is under the ground."""
    above = np.log(level / pressure)
    between = (above[:, :-1] <= 0) & (above[:, 1:] > 0)
    values = profile[:, :-1] - above[:, :-1] * np.diff(profile, axis=1) / np.diff(above, axis=1)
    return np.where(between.any(axis=1), np.where(between, values, 0).sum(axis=1), np.nan)


def _turned(columns: Columns, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    turn = columns.sample.turn
    if {"SINALPHA", "COSALPHA"} <= columns.dataset.variables.keys():
        turn = np.arctan2(_raw(columns, "SINALPHA"), _raw(columns, "COSALPHA"))
    for east, north in ((f"wind_u{level}", f"wind_v{level}") for level in ("", "_850", "_925")):
        along, across = values.pop(east, None), values.pop(north, None)
        if along is not None and across is not None:
            values[east], values[north] = earth_relative(along, across, turn)
    return values


def _rain(columns: Columns) -> np.ndarray:
    """Since the start. WRF empties a full bucket and counts how often it has."""
    bucket = max(float(columns.dataset.attrs.get("BUCKET_MM", 0)), 0)
    millimetres = {"RAINC": 1, "RAINNC": 1, "RAINSH": 1, "I_RAINC": bucket, "I_RAINNC": bucket}
    return np.sum([_raw(columns, name) * each for name, each in millimetres.items() if name in columns.dataset], axis=0)


def _raw(columns: Columns, name: str) -> np.ndarray:
    """At the centres of cells, where a staggered variable is the mean of two faces."""
    grid = columns.dataset[name].reset_coords(drop=True)
    for axis in map(str, grid.dims):
        if axis.endswith("_stag"):
            faces = (grid.isel({axis: side}).rename({axis: axis[:-5]}) for side in (slice(-1), slice(1, None)))
            return np.mean([columns.pick(face).to_numpy() for face in faces], axis=0)
    return columns.pick(grid).to_numpy()


def _times(dataset: xr.Dataset) -> pd.DatetimeIndex:
    return _parsed(["".join(np.atleast_1d(text).astype(str)) for text in dataset["Times"].to_numpy()])


def _parsed(texts: list[str]) -> pd.DatetimeIndex:
    return pd.to_datetime(texts, format="%Y-%m-%d_%H:%M:%S")
