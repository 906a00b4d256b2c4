"""Estimates of samples that the estimator was not shown."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.methods import estimate
from forecasters.surface.samples import covariates_of
from forecasters.surface.spread import Estimator
from ingest.vocabulary.errors import DustcastError

Progress = Callable[[float, float], None]


def cross_validate(
    estimator: Estimator, samples: pd.DataFrame, folds: NDArray, progress: Progress | None = None
) -> pd.DataFrame:
    """The samples with an `estimate` and `estimate_sd` from the other folds. Everything is refitted for each fold."""
    results = np.empty((2, len(samples)))
    for hidden in _each_fold(folds, progress):
        results[:, hidden] = estimate(estimator, samples[~hidden], samples[hidden])
    return samples.assign(estimate=results[0], estimate_sd=results[1])


def permutation_importance(
    estimator: Estimator, samples: pd.DataFrame, folds: NDArray, progress: Progress | None = None
) -> pd.DataFrame:
    """The RMSE with each covariate shuffled among the hidden samples, and its rise as a share of the RMSE without."""
    names, random = covariates_of(samples), np.random.default_rng(0)
    if not names:
        raise DustcastError("The table has no covariates to rank; add numeric columns or leave out --importance.")
    squares = np.zeros(len(names) + 1)
    for hidden in _each_fold(folds, progress):
        known, wanted = samples[~hidden], samples[hidden]
        # One fit serves every shuffle. A hidden station has another name in each, so that they stay apart.
        seen = wanted["station"].isin(known["station"].unique())
        copies = [wanted] + [
            wanted.assign(
                **{name: random.permutation(wanted[name].to_numpy())},
                station=wanted["station"].where(seen, wanted["station"] + f"\n{name}"),
            )
            for name in names
        ]
        estimates = estimate(estimator, known, pd.concat(copies, ignore_index=True)).mean.reshape(len(copies), -1)
        squares += ((estimates - wanted["value"].to_numpy()) ** 2).sum(axis=1)
    rmse = np.sqrt(squares / len(samples))
    ranking = pd.DataFrame({"covariate": names, "rmse": rmse[1:], "importance": rmse[1:] / rmse[0] - 1})
    return ranking.sort_values("importance", ascending=False)


def _each_fold(folds: NDArray, progress: Progress | None) -> Iterator[NDArray]:
    count = int(folds.max()) + 1
    if count < 2:
        raise DustcastError("All the readings fall into one fold; choose another --scheme, or add stations or days.")
    for fold in range(count):
        if progress:
            progress(fold, count)
        yield folds == fold
