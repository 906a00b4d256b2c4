"""Means over the steps that lead up to each issue. Nothing here can see past an issue's cutoff."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from forecasters.regional.history import MONTH
from ingest.vocabulary.windows import HOUR, WINDOW, cutoff, lead_end


class Series:
    """Values by (step, place), and the last step that each issue may use."""

    def __init__(self, values: NDArray, last: NDArray[np.int64]) -> None:
        self._values, self._last = values, last

    @classmethod
    def of_windows(cls, values: xr.DataArray | None, places: Sequence[str], issues: pd.DatetimeIndex) -> Self:
        return cls(*_aligned(values, places, lead_end(issues, 0), WINDOW))

    @classmethod
    def of_hours(cls, values: xr.DataArray | None, places: Sequence[str], issues: pd.DatetimeIndex) -> Self:
        return cls(*_aligned(values, places, cutoff(issues), HOUR))

    def mapped(self, function: Callable[[NDArray], NDArray]) -> Self:
        return type(self)(function(self._values), self._last)

    def mean(self, steps: int, back: int = 0) -> NDArray[np.float32]:
        """By (issue, place, 1): the mean of what is known of `steps` steps that end `back` before the last."""
        end, (sums, counts) = self._last + 1 - back, self._totals
        with np.errstate(invalid="ignore"):
            mean = (sums[end] - sums[end - steps]) / (counts[end] - counts[end - steps])
        return mean.astype(np.float32)[..., None]

    @cached_property
    def _totals(self) -> tuple[NDArray, NDArray]:
        known = np.isfinite(self._values)
        sums = np.cumulative_sum(np.where(known, self._values, 0), axis=0, dtype=float, include_initial=True)
        return sums, np.cumulative_sum(known, axis=0, dtype=np.int32, include_initial=True)


def _aligned(
    values: xr.DataArray | None, places: Sequence[str], last: pd.DatetimeIndex, step: pd.Timedelta
) -> tuple[NDArray, NDArray[np.int64]]:
    stamps = pd.date_range(last.min() - MONTH * WINDOW + step, last.max(), freq=step)
    table = pd.DataFrame() if values is None else values.transpose("time", ...).to_pandas()
    return table.reindex(index=stamps, columns=places).to_numpy(np.float32), stamps.get_indexer(last)
