"""What a regional forecaster may learn from or forecast with."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr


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
