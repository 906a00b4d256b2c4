"""The stored regional series: means of station hours, and imported values that take precedence."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from sqlite_utils import Database

from ingest.archive.batches import compare
from ingest.archive.means import Means, over_windows
from ingest.archive.series import (
    HOUR_MEANS,
    IMPORTED_MEANS,
    WINDOW_MEANS,
    Scattered,
    held_weeks,
    read_cells,
    write_cells,
)
from ingest.vocabulary.variables import OBSERVED
from ingest.vocabulary.windows import HOUR, WINDOW

Series = Literal["measured", "input", "measured_count", "input_count"]
LAYERS = {HOUR: HOUR_MEANS, WINDOW: WINDOW_MEANS}


def read_regional(
    db: Database,
    start: pd.Timestamp,
    end: pd.Timestamp,
    regions: Iterable[str],
    *,
    variables: Iterable[str] = OBSERVED,
    period: pd.Timedelta = WINDOW,
    series: Series = "measured",
) -> xr.Dataset:
    """Hours or windows in `(start, end]` by (time, region). A count is of stations, and 0 for an imported value."""
    stamps, sites = LAYERS[period].stamps(start, end), list(regions)
    arrays = {}
    for name in variables:
        values = np.array(read_cells(db, LAYERS[period], name, stamps, sites)[series], order="C")
        if period == WINDOW:
            imported = read_cells(db, IMPORTED_MEANS, name, stamps, sites)["value"]
            np.copyto(values, 0 if series.endswith("count") else imported, where=~np.isnan(imported))
        arrays[name] = (("time", "region"), values)
    return xr.Dataset(arrays, {"time": stamps, "region": np.array(sites, dtype=object)})


def regional_span(
    db: Database, regions: Iterable[str], variables: Iterable[str] = ("pm25",)
) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """The span `(start, end]` of the windows in which some region has one of the variables, filled or not."""
    regions, variables = list(regions), list(variables)
    weeks = [end for layer in (WINDOW_MEANS, IMPORTED_MEANS) for end in held_weeks(db, layer, variables) or ()]
    if not weeks:
        return None
    means = read_regional(db, min(weeks), max(weeks), regions, variables=variables, series="input")
    held = means.indexes["time"][means.to_dataarray().notnull().any(["variable", "region"]).values]
    return (held[0] - WINDOW, held[-1]) if len(held) else None


def write_means(
    db: Database, name: str, stamps: pd.DatetimeIndex, regions: Sequence[str], *, measured: Means, inputs: Means
) -> None:
    """Store one variable's hourly means over whole windows, and the windows that they make."""
    windows = over_windows(name, measured), over_windows(name, inputs)
    for layer, series in ((HOUR_MEANS, (measured, inputs)), (WINDOW_MEANS, windows)):
        fields = dict(zip(layer.record.names or (), (*series[0], *series[1]), strict=True))
        write_cells(db, layer, name, layer.stamps(stamps[0] - HOUR, stamps[-1]), regions, **fields)


def store_regional(db: Database, rows: pd.DataFrame) -> Counter[str]:
    tally: Counter[str] = Counter()
    scattered = Scattered(IMPORTED_MEANS, rows["time"], rows["region"])
    for name in rows.columns.intersection(OBSERVED):
        values = rows[name].to_numpy(np.float32, na_value=np.nan)
        given = ~np.isnan(values)
        with scattered.editing(db, name, given) as cells:
            tally += compare(cells["value"], values[given])
            cells["value"] = values[given]
    return tally
