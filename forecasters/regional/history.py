"""What a regional forecaster may learn from or forecast with."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from forecasters.regional.runs import REACH, usable
from forecasters.regional.series import MONTH
from ingest.vocabulary.variables import FORECAST
from ingest.vocabulary.windows import DAY, WINDOW, cutoff, lead_end

# An issue depends on nothing stamped, or made available, longer ago than this.
LOOKBACK = (MONTH + REACH) * WINDOW + DAY


@dataclass(frozen=True)
class History:
    """Time axes are regular and complete; whatever is missing is NaN or an absent variable."""

    measured: xr.DataArray
    """PM2.5 by (time, region) over windows, from measurements alone: the targets."""

    inputs: xr.Dataset
    """Observed variables by (time, region) over windows, with past-only fills."""

    hours: xr.Dataset
    """PM2.5 and PM10 by (time, region) over hours, with past-only fills."""

    upwind: xr.DataArray
    """PM2.5 by (time, station) over hours, at the stations abroad."""

    runs: pd.DataFrame
    """Model runs: `model, region, available, start, time` and forecast variables. A region may be an upwind point."""

    def measured_table(self, regions: Iterable[str]) -> pd.DataFrame:
        """A row for each window and a column for each of the regions."""
        return pd.DataFrame(self.measured.transpose("time", "region").to_pandas()).reindex(columns=list(regions))


def needed(history: History, issue: pd.Timestamp) -> History:
    """The part of a history that gives the same forecast for one issue, small enough to keep with it."""
    last, month = cutoff(issue), lead_end(issue, -MONTH)
    runs = usable(history.runs[(history.runs["available"] <= issue) & (history.runs["time"] > month)])
    runs = runs.drop_duplicates(["model", "region", "time"], keep="last").sort_values(["time", "model", "region"])
    unused = [name for name in FORECAST if name in runs and runs[name].isna().all()]
    return History(
        history.measured.sel(time=slice(last - DAY, last)),
        _with_data(history.inputs.sel(time=slice(month, last))),
        _with_data(history.hours.sel(time=slice(last - DAY, last))),
        history.upwind.sel(time=slice(month, last)).dropna("station", how="all"),
        runs.drop(columns=unused).reset_index(drop=True),
    )


def _with_data(values: xr.Dataset) -> xr.Dataset:
    return values.drop_vars([name for name in values.data_vars if values[name].isnull().all()])
