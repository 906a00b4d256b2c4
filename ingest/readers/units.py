"""Providers' units as the vocabulary's."""

from typing import Any

import numpy as np
import pandas as pd

from ingest.vocabulary.windows import HOUR

ZERO_CELSIUS = 273.15
GRAVITY = 9.80665
GRAMS_PER_MOLE = {"o3": 48.00, "no2": 46.01, "co": 28.01, "so2": 64.07}
AIR_GRAMS_PER_MOLE = 28.96
LITRES_PER_MOLE = 24.45  # At 25 °C and one atmosphere.


def to_ppm(gas: str, micrograms_per_cubic_metre: Any) -> Any:
    return micrograms_per_cubic_metre * LITRES_PER_MOLE / GRAMS_PER_MOLE[gas] / 1000


def wind_components(speed: Any, direction: Any) -> tuple[Any, Any]:
    """Eastward and northward wind from the bearing, in degrees, that it blows from. Still air needs no bearing."""
    bearing = np.radians(np.where(speed == 0, 0, direction))
    return -speed * np.sin(bearing) + 0.0, -speed * np.cos(bearing) + 0.0


def station_wind(speed: Any, direction: Any) -> tuple[Any, Any]:
    """`wind_components` at a KMA station, where north is 360 and a bearing of 0 means calm."""
    return wind_components(np.where(direction == 0, speed * 0, speed), direction)


def station_radiation(megajoules: Any, times: Any, has_sensor: Any) -> Any:
    """W/m² from an hour's MJ/m². KMA leaves the night blank, which is zero at a station that has a sensor."""
    dark = _sun_height(pd.DatetimeIndex(times) - HOUR / 2) < 0
    return np.where(np.isnan(megajoules) & dark & has_sensor, 0, megajoules * 1e6 / 3600)


def relative_humidity(temperature: Any, dew_point: Any) -> Any:
    return np.minimum(100 * _vapour_pressure(dew_point) / _vapour_pressure(temperature), 100)


def humidity_from_mixing_ratio(temperature: Any, pressure: Any, ratio: Any) -> Any:
    """Per cent, from °C, hPa and kilograms of vapour in a kilogram of dry air."""
    return np.clip(100 * pressure * ratio / (0.622 + ratio) / _vapour_pressure(temperature), 0, 100)


def dew_point(temperature: Any, humidity: Any) -> Any:
    power = np.log(np.maximum(humidity, 0.1) / 100 * _vapour_pressure(temperature) / 6.112)
    return 243.5 * power / (17.67 - power)


def _vapour_pressure(temperature: Any) -> Any:
    """Saturation over water in hPa (Bolton 1980)."""
    return 6.112 * np.exp(17.67 * temperature / (temperature + 243.5))


def _sun_height(times: pd.DatetimeIndex) -> Any:
    """Degrees above the horizon in the middle of Korea, to within a few."""
    declination = np.radians(-23.44 * np.cos(2 * np.pi * (times.day_of_year.to_numpy() + 10) / 365.25))
    hour_angle = np.radians(15 * (times.hour.to_numpy() + times.minute.to_numpy() / 60 - 12) + 127.5)
    north = np.radians(36)
    sine = np.sin(north) * np.sin(declination) + np.cos(north) * np.cos(declination) * np.cos(hour_angle)
    return np.degrees(np.arcsin(sine))
