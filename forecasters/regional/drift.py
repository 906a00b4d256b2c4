"""How far the inputs have moved from what training saw at the same time of year."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional.encoding import Column
from forecasters.regional.situation import Feature
from ingest.vocabulary.windows import to_korean

# A mean of fewer issues is weather rather than drift.
LEAST_ISSUES = 12


def monthly_means(features: Iterable[Feature], columns: list[Column], issues: pd.DatetimeIndex) -> dict[str, list]:
    """Each input's twelve means, where a month that training did not see takes the latest one that it did."""
    means = {}
    for column, by_issue in _watched(features, columns):
        monthly = pd.Series(by_issue).groupby(to_korean(issues).month).mean().reindex(range(1, 13))
        means[column.name] = pd.concat([monthly, monthly]).ffill().iloc[12:].tolist()
    return means


def drift(features: Iterable[Feature], columns: list[Column], means: dict[str, list], month: int) -> pd.DataFrame:
    """The mean over the features' issues, in training standard deviations from that month's mean."""
    drifts = {
        column.needs[0]: (np.nanmean(by_issue) - means[column.name][month - 1]) / column.scale
        for column, by_issue in _watched(features, columns)
        if np.isfinite(by_issue).sum() >= LEAST_ISSUES
    }
    return pd.DataFrame({"input": list(drifts), "drift": np.array(list(drifts.values()), dtype=float).round(2)})


def _watched(features: Iterable[Feature], columns: list[Column]) -> Iterator[tuple[Column, NDArray]]:
    """The feature that bears each input's name, averaged over regions and leads."""
    watched = {column.name: column for column in columns if column.name in column.needs and column.margin}
    for feature in features:
        if feature.name in watched:
            known = np.isfinite(feature.values)
            with np.errstate(invalid="ignore"):
                by_issue = feature.values.sum(axis=(1, 2), where=known) / known.sum(axis=(1, 2))
            yield watched[feature.name], by_issue
