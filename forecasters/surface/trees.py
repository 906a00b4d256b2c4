"""Forests and boosted trees of the covariates, place and calendar, as in the PM and SO2 studies."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.samples import calendar_of, covariates_of

TREES = 100
SAMPLES_PER_TREE = 10_000
ROUNDS = 300
# The highest tenth of the samples is repeated with jitter, and half of the lower half is left out.
HIGH, REPEATS, JITTER, LOW, LOW_KEPT = 0.9, 2, 0.05, 0.5, 0.5


def estimate_forest(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    inputs, values, asked, unit = _standard(known, wanted)
    return unit * _forest(inputs, values).predict(asked)


def estimate_residual_forest(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    """A second forest corrects the first, from its out-of-bag estimates and residuals."""
    inputs, values, asked, unit = _standard(known, wanted)
    first = _forest(inputs, values, oob_score=len(values) > 2)
    honest, estimates = getattr(first, "oob_prediction_", values), first.predict(asked)
    second = _forest(np.column_stack([inputs, honest]), values - honest)
    return unit * (estimates + second.predict(np.column_stack([asked, estimates])))


def estimate_gbrt(known: pd.DataFrame, wanted: pd.DataFrame, *, rebalance: bool = True) -> NDArray:
    """Trees grown level by level."""
    return _boost(
        known, wanted, rebalance, max_depth=6, num_leaves=64, min_data_in_leaf=10, bagging_fraction=0.5, bagging_freq=1
    )


def estimate_lightgbm(known: pd.DataFrame, wanted: pd.DataFrame, *, rebalance: bool = True) -> NDArray:
    """Trees grown leaf by leaf, on samples chosen by their gradients."""
    return _boost(
        known, wanted, rebalance, max_depth=8, num_leaves=32, min_data_in_leaf=20, data_sample_strategy="goss"
    )


def rebalanced(inputs: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """More high samples and fewer low ones. Only known samples come here, so no copy of a held-out one is learned."""
    random = np.random.default_rng(0)
    low, high = np.quantile(values, [LOW, HIGH])
    kept = np.flatnonzero((values >= low) | (random.random(len(values)) < LOW_KEPT))
    copies = np.repeat(np.flatnonzero(values > high), REPEATS)
    jittered = values[copies] * random.uniform(1 - JITTER, 1 + JITTER, len(copies))
    return inputs[np.append(kept, copies)], np.append(values[kept], jittered)


def _boost(known: pd.DataFrame, wanted: pd.DataFrame, rebalance: bool, **shape: Any) -> NDArray:
    import lightgbm

    inputs, values, asked, unit = _standard(known, wanted)
    inputs, values = rebalanced(inputs, values) if rebalance else (inputs, values)
    # A reading of zero has no log; a twentieth of the mean is about the smallest that monitors report.
    logs = np.log(np.maximum(values, 0.05))
    if len(logs) < 2 * shape["min_data_in_leaf"]:
        return np.full(len(asked), unit * np.exp(logs.mean()))
    parameters = {"learning_rate": 0.05, "num_threads": 1, "force_row_wise": True, "verbosity": -1, **shape}
    booster = lightgbm.train(parameters, lightgbm.Dataset(inputs, logs), ROUNDS)
    return unit * np.exp(booster.predict(asked, num_threads=1))


def _forest(inputs: NDArray, values: NDArray, **options: Any) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    size = min(len(values), SAMPLES_PER_TREE)
    shape = {"max_features": 1 / 3, "min_samples_leaf": 2, "max_samples": size, "n_jobs": -1, "random_state": 0}
    return RandomForestRegressor(TREES, **shape, **options).fit(inputs, values)


def _standard(known: pd.DataFrame, wanted: pd.DataFrame) -> tuple[NDArray, NDArray, NDArray, float]:
    """Known inputs and values, wanted inputs, and the values' unit. Trees take a column in mol/m² for a constant."""
    inputs, unit = _inputs(known), float(known["value"].abs().mean()) or 1.0
    scale = np.ma.masked_invalid(inputs).std(axis=0).filled(0)
    scale[scale == 0] = 1
    return inputs / scale, known["value"].to_numpy() / unit, _inputs(wanted) / scale, unit


def _inputs(samples: pd.DataFrame) -> NDArray:
    return np.column_stack([samples[[*covariates_of(samples), "latitude", "longitude"]], calendar_of(samples)])
