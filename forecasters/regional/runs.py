"""What a weather or chemistry model said about each window, as known at each issue."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional.series import MONTH, Series
from ingest.vocabulary.windows import WINDOW, to_seconds

# A run is trusted this many windows past the first issue that could use it.
REACH = 20
WINDOW_SECONDS = int(WINDOW.total_seconds())


def window_number(times: pd.DatetimeIndex | pd.Series) -> NDArray[np.int64]:
    """Windows counted from 1970. An issue and the end of its first lead have the same number."""
    return to_seconds(times) // WINDOW_SECONDS


def usable(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows that came in time for an issue, oldest run first."""
    ahead = _ahead(runs)
    return runs[(ahead >= 0) & (ahead < REACH)].sort_values(["start", "available"], kind="stable")


def _ahead(runs: pd.DataFrame) -> NDArray[np.int64]:
    """Windows between the first issue that may use each row and the window that it forecasts."""
    return window_number(runs["time"]) + (-to_seconds(runs["available"]) // WINDOW_SECONDS)


class Runs:
    """One model's newest forecast of any window at any of the issues."""

    def __init__(self, runs: pd.DataFrame, model: str, places: Sequence[str], issues: pd.DatetimeIndex) -> None:
        first = window_number(issues).min() - MONTH
        self._issues = window_number(issues) - first
        count = self._issues.max() + REACH
        number = window_number(runs["time"]) - first
        runs = runs[(number >= 0) & (number < count)]
        self._rows = usable(runs[(runs["model"] == model) & runs["region"].isin(places)])
        newest = np.full((count, len(places), REACH), -1, dtype=np.int32)
        cells = window_number(self._rows["time"]) - first, pd.Index(places).get_indexer(self._rows["region"])
        np.maximum.at(newest, (*cells, _ahead(self._rows)), np.arange(len(self._rows), dtype=np.int32))
        # What was known further ahead of a window is still known nearer to it.
        self._newest = np.maximum.accumulate(newest[..., ::-1], axis=-1)[..., ::-1]

    def at(self, variable: str, leads: NDArray[np.int64]) -> NDArray[np.float32]:
        """Values by (issue, place, lead). Lead 0 and earlier are past windows, as last forecast."""
        return self._column(variable)[self._row(leads)]

    def age(self, leads: NDArray[np.int64]) -> NDArray[np.float32]:
        """Windows that passed between the arrival of the run in use and the issue."""
        return np.append(_ahead(self._rows), np.nan).astype(np.float32)[self._row(leads)] - (leads - 1).astype("f4")

    def past(self, variable: str) -> Series:
        """The last forecast of each window that is complete at an issue."""
        return Series(self._column(variable)[self._newest[..., 0]], self._issues - 1)

    def _row(self, leads: NDArray[np.int64]) -> NDArray[np.int32]:
        return self._newest[self._issues[:, None] + leads - 1, :, np.maximum(leads - 1, 0)].transpose(0, 2, 1)

    def _column(self, variable: str) -> NDArray[np.float32]:
        """With a last NaN, which row -1 finds."""
        values = self._rows[variable] if variable in self._rows else np.full(len(self._rows), np.nan)
        return np.append(np.asarray(values, dtype=np.float32), np.float32("nan"))
