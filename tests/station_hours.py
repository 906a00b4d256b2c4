"""Small networks of stations for the tests of quality control and gap filling."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

START = pd.Timestamp("2024-01-01T01:00")
KM = 1 / 111.195


def line_of(km, *, networks=None, **variables):
    """Stations s0, s1, ... this far north of one spot, with one list of readings each."""
    arrays = {name: (("time", "station"), np.array(rows, np.float32).T) for name, rows in variables.items()}
    hours = xr.Dataset(arrays)
    return hours.assign_coords(
        time=pd.date_range(START, periods=hours.sizes["time"], freq="h"),
        station=[f"s{number}" for number in range(len(km))],
        latitude=("station", 36 + np.array(km) * KM),
        longitude=("station", np.full(len(km), 127.0)),
        network=("station", networks or ["urban"] * len(km)),
    )


def hazy(days, km=(0, 4, 9, 15, 22, 30), seed=0):
    """Shared haze, seen through each station's own gain and lasting local error. Ozone is in ppm."""
    random = np.random.default_rng(seed)

    def drift(rows, keep):
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=(rows, days * 24)))

    pm25 = 25 * np.exp(0.6 * drift(1, 0.97) + 0.1 * drift(len(km), 0.8)) * random.uniform(0.6, 1.5, (len(km), 1))
    o3 = 0.03 * np.exp(0.4 * np.sin(np.arange(days * 24) * np.pi / 12) + 0.1 * drift(len(km), 0.8))
    return line_of(km, pm25=pm25.round(), o3=o3.round(4))


def with_gaps(hours, share=0.03, seed=0):
    return hours.where(xr.DataArray(np.random.default_rng(seed).random(hours.pm25.shape) > share, hours.pm25.coords))


def tidy(hours):
    """The observations and the stations as tables."""
    rows = hours.reset_coords(drop=True).to_dataframe(["station", "time"]).reset_index()
    return rows, hours.station.to_dataframe().reset_index(drop=True)
