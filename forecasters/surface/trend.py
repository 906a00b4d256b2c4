"""Boosted trees that can be asked about their own training samples without having seen them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from forecasters.surface.samples import thinned

if TYPE_CHECKING:
    from lightgbm import Booster

FOLDS = 5
MOST_SAMPLES = 30_000
ROUNDS = 200
# A few inputs are hidden in training, so that the trees have somewhere sensible to send a cloudy sample.
HIDDEN_SHARE = 0.03
PARAMETERS = {
    "learning_rate": 0.08,
    "num_leaves": 24,
    "min_data_in_leaf": 10,
    "feature_fraction_bynode": 0.7,
    "extra_trees": True,
    "lambda_l2": 5,
    "max_bin": 63,
    "num_threads": 1,
    "force_row_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Trend:
    """Sets of trees, each blind to one fold of the groups (days or sites). Without trees the trend is zero."""

    boosters: list["Booster"]

    def predict(self, inputs: NDArray, groups: NDArray, *, taught: NDArray | bool = True) -> NDArray:
        """A taught group goes to the trees that never saw it, so that its residuals are honest; another to all."""
        trend = np.zeros(len(inputs))
        shares = np.where(taught, 1, np.full(len(inputs), 1 / FOLDS))
        for fold, booster in enumerate(self.boosters):
            rows = (groups % FOLDS == fold) | np.logical_not(taught)
            if rows.any():
                trend[rows] += shares[rows] * booster.predict(inputs[rows], num_threads=1)
        return trend


def fit_trend(inputs: NDArray, groups: NDArray, values: NDArray) -> Trend:
    if len(np.unique(groups)) < 2 * FOLDS or len(np.unique(groups % FOLDS)) < 2:
        return Trend([])
    import lightgbm

    kept = thinned(len(inputs), MOST_SAMPLES)
    hidden = np.random.default_rng(0).random(inputs[kept].shape) < HIDDEN_SHARE
    samples = lightgbm.Dataset(np.where(hidden, np.nan, inputs[kept]), values[kept], params=PARAMETERS)
    others = (np.flatnonzero(groups[kept] % FOLDS != fold).tolist() for fold in range(FOLDS))
    return Trend([lightgbm.train(PARAMETERS, samples.subset(rows), ROUNDS) for rows in others])
