"""Labelled arrays as the rows of a tidy table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from ingest.vocabulary.variables import FILL_METHODS, FLAGS

NAMES = {"flag": FLAGS, "method": FILL_METHODS}


def tidy_rows(arrays: xr.Dataset, variables: Iterable[str]) -> pd.DataFrame:
    """One row for each time and station or region at which one of the variables has a value, with codes named."""
    site = "station" if "station" in arrays.dims else "region"
    present = np.zeros((arrays.sizes["time"], arrays.sizes[site]), dtype=bool)
    for name in variables:
        present |= ~np.isnan(arrays[name].values)
    times, sites = np.nonzero(present)
    columns = {site: pd.Categorical.from_codes(sites, arrays[site].values), "time": arrays["time"].values[times]}
    for column, values in arrays.items():
        names, cells = NAMES.get(str(column).rpartition("_")[2]), values.values[present]
        columns[str(column)] = pd.Categorical.from_codes(cells.astype(int) - 1, names[1:]) if names else cells
    return pd.DataFrame(columns)
