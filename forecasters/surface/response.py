"""Thresholds and interactions among the covariates, which a regression cannot follow, as one more covariate."""

import numpy as np
from numpy.typing import NDArray

from forecasters.surface.samples import thinned
from forecasters.surface.trend import Trend, fit_trend

MOST_SAMPLES = 4000
# Trees are kept only if their squared error at hidden sites is at most this share of a regression's.
WORTHWHILE = 0.7


def fit_response(covariates: NDArray, sites: NDArray, contrasts: NDArray) -> Trend:
    """Trees of how far each sample lies from the others of its time, or none when straight lines do about as well."""
    kept = thinned(len(sites), MOST_SAMPLES)
    covariates, sites, contrasts = covariates[kept], sites[kept], contrasts[kept]
    seen = np.ma.masked_invalid(covariates)
    terms = np.column_stack([((seen - seen.mean(axis=0)) / seen.std(axis=0)).filled(0), np.ones(len(kept))])
    if not terms[:, :-1].any():
        return Trend([])
    straight = terms @ np.linalg.lstsq(terms, contrasts)[0]
    trees = fit_trend(covariates, sites, contrasts)
    errors = [np.mean((fitted - contrasts) ** 2) for fitted in (trees.predict(covariates, sites), straight)]
    return trees if errors[0] <= WORTHWHILE * errors[1] else Trend([])
