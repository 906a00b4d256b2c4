import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def network():
    """Makes samples that follow the day's level, a column under passing cloud, and how built-up the site is."""

    def make(stations=30, days=20, response=lambda column, built: 15 * column + 12 * built):
        random = np.random.default_rng(0)
        sites = pd.DataFrame(random.uniform([35, 127, 0], [37, 129, 1], (stations, 3)))
        sites = sites.set_axis(["latitude", "longitude", "built"], axis=1).assign(station=sites.index.astype(str))
        times = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=days), "level": random.uniform(15, 30, days)})
        rows = times.merge(sites, how="cross")
        column = random.random(len(rows))
        value = rows.pop("level") + response(column, rows["built"]) + random.normal(0, 1, len(rows))
        return rows.assign(column=np.where(random.random(len(rows)) < 0.1, np.nan, column * 1e-4), value=value)

    return make
