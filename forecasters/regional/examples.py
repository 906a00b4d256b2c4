"""The rows that the networks learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.holdout import week_in_cycle
from forecasters.regional.situation import Situation

# Issues since a model changed get this share of the weight, unless each would then count more than this many others.
CHANGED_SHARE, MOST_WEIGHT = 0.3, 4


@dataclass(frozen=True)
class Examples:
    """One row for each issue, region and lead."""

    inputs: NDArray[np.float32]
    level: NDArray[np.float32]
    pm25: NDArray[np.float32]
    weight: NDArray[np.float32]
    network: NDArray[np.intp]
    fold: NDArray[np.intp]
    """The member that does not learn from the row."""


def examples_of(
    known: Situation, rows: NDArray[np.bool_], inputs: NDArray, targets: NDArray, networks: NDArray
) -> Examples:
    """`inputs` are those of the chosen `rows`; `targets` and `networks` are by (issue, region, lead)."""
    fold = known.by_target(week_in_cycle(known.ends) - 1)
    parts = known.level, targets, _weights(known)[:, None, None], networks, fold
    return Examples(inputs, *(np.broadcast_to(part, rows.shape)[rows] for part in parts))


def _weights(known: Situation) -> NDArray[np.float32]:
    weights = np.ones(len(known.issues), dtype=np.float32)
    for changed in known.sources.changed.values():
        if (since := known.issues >= pd.Timestamp(changed)).any():
            odds = CHANGED_SHARE / (1 - CHANGED_SHARE) * (~since).sum() / since.sum()
            weights[since] = np.maximum(weights[since], min(odds, MOST_WEIGHT))
    return weights / weights.mean()
