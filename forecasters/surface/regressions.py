"""Linear models of the covariates, refitted at each time, as in the Seoul NO2 study."""

import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.interpolators import estimate_kriging
from forecasters.surface.samples import Estimates, covariates_of

# A time with fewer stations than this for each coefficient takes the model of all times together.
STATIONS_PER_COEFFICIENT = 3

Fit = Callable[[NDArray, NDArray], NDArray]


def estimate_linear(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    return _regress(_least_squares, known, wanted)[len(known) :]


def estimate_svr(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    return _regress(_support_vectors, known, wanted)[len(known) :]


def estimate_regression_kriging(known: pd.DataFrame, wanted: pd.DataFrame) -> Estimates:
    fitted, trend = np.split(_regress(_least_squares, known, wanted), [len(known)])
    residuals = estimate_kriging(known.assign(value=known["value"] - fitted), wanted)
    return Estimates(trend + residuals.mean, residuals.sd)


def _regress(fit: Fit, known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    """Fitted values for the known samples and then the wanted. A missing covariate takes the mean of the fit's own."""
    both = pd.concat([known, wanted], ignore_index=True)
    inputs, values = both[covariates_of(known)].to_numpy(float), both["value"].to_numpy(float)

    def model_of(rows: NDArray) -> Callable[[NDArray], NDArray]:
        seen = np.ma.masked_invalid(inputs[rows])
        middle, spread = seen.mean(axis=0).filled(0), seen.std(axis=0).filled(0)
        spread = np.where(spread > 1e-9 * np.abs(middle), spread, np.inf)
        level, scale = values[rows].mean(), values[rows].std() or 1.0

        def terms(rows: NDArray) -> NDArray:
            return np.column_stack([np.nan_to_num((inputs[rows] - middle) / spread).clip(-5, 5), np.ones(len(rows))])

        slopes = fit(terms(rows), (values[rows] - level) / scale)
        return lambda rows: level + scale * terms(rows) @ slopes

    pooled = cache(lambda: model_of(np.arange(len(known))))
    fitted = np.empty(len(both))
    for rows in both.groupby("time").indices.values():
        taught = rows[rows < len(known)]
        enough = len(taught) >= STATIONS_PER_COEFFICIENT * (inputs.shape[1] + 1)
        fitted[rows] = (model_of(taught) if enough else pooled())(rows)
    return fitted


def _least_squares(terms: NDArray, values: NDArray) -> NDArray:
    """With a slight ridge, since land-cover fractions add up to one."""
    return np.linalg.solve(terms.T @ terms + 0.1 * np.eye(terms.shape[1]), terms.T @ values)


def _support_vectors(terms: NDArray, values: NDArray) -> NDArray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVR

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LinearSVR(epsilon=0.1, fit_intercept=False, tol=1e-2, random_state=0).fit(terms, values).coef_
