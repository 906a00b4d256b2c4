"""A grid's values in the vocabulary's units and directions."""

import re
import unicodedata

import numpy as np

from ingest.readers import units
from ingest.readers.errors import BadFileError

MASS = {"ugm-3": 1, "microgramsm-3": 1, "mgm-3": 1e3, "gm-3": 1e6, "kgm-3": 1e9}
PARTS = {"ppm": 1, "ppmv": 1, "1e-6": 1, "1e-06": 1, "ppb": 1e-3, "ppbv": 1e-3, "1e-9": 1e-3, "1e-09": 1e-3}
PARTS |= {"molmol-1": 1e6, "molemole-1": 1e6, "nmolmol-1": 1e-3, "1": 1e6}
DEGREES = dict.fromkeys(
    ("k", "kelvin", "degk", "c", "degc", "°c", "celsius", "degreec", "degreesc", "degreecelsius"), 1
)
METRES = {"m": 1, "gpm": 1, "km": 1000, "m2s-2": 1 / units.GRAVITY}
SPEED = {"ms-1": 1, "kmh-1": 1 / 3.6}
# Rain per second becomes rain per hour, and joules become watt-hours.
RAIN_RATES = {"kgm-2s-1": 3600, "mms-1": 3600, "mmh-1": 1, "mmhr-1": 1}
ENERGY = {"jm-2": 1 / 3600}

FACTORS: dict[str, dict] = {
    "pm25": MASS,
    "pm10": MASS,
    **{
        gas: PARTS
        | {unit: units.to_ppm(gas, factor) for unit, factor in MASS.items()}
        | {"kgkg-1": 1e6 * units.AIR_GRAMS_PER_MOLE / grams}
        for gas, grams in units.GRAMS_PER_MOLE.items()
    },
    "temperature": DEGREES,
    "dew_point": DEGREES,
    "humidity": {"%": 1, "percent": 1, "1": 100},
    "pressure": {"pa": 0.01, "hpa": 1, "mb": 1, "mbar": 1, "millibar": 1, "millibars": 1},
    "wind_u": SPEED,
    "wind_v": SPEED,
    "rain": {"mm": 1, "kgm-2": 1, "cm": 10, "m": 1000} | RAIN_RATES,
    "radiation": {"wm-2": 1, "wattsm-2": 1} | ENERGY,
    "mixing_height": METRES,
    "height": METRES,
}


def plain_unit(unit: object) -> str:
    """One spelling for `µg/m³`, `ug m**-3` and `ug m^-3`."""
    text = re.sub(r"[\s*^_.]", "", unicodedata.normalize("NFKC", str(unit)).lower()).replace("μ", "u").replace("−", "-")
    return re.sub(r"/([a-z]+)(\d?)", lambda per: f"{per[1]}-{per[2] or 1}", text)


def converted(variable: str, values: np.ndarray, unit: object, name: object) -> np.ndarray:
    factors, plain = FACTORS[re.sub(r"_\d+$", "", variable)], plain_unit(unit)
    if plain not in factors:
        raise BadFileError(f"{name} has the unit {str(unit).strip()!r}; convert it to one of {', '.join(factors)}")
    return values.astype(float) * factors[plain] - units.ZERO_CELSIUS * (plain in ("k", "kelvin", "degk"))


def earth_relative(along: np.ndarray, across: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eastward and northward wind from components along a grid's axes, which lie `turn` anticlockwise of east."""
    return along * np.cos(turn) - across * np.sin(turn), along * np.sin(turn) + across * np.cos(turn)
