"""A site's long-run concentration, from its covariates and the long-run concentrations around it.

Sites are few and covariates many, so one regression on them all would chase noise. Regressions on none, one, two and
all of them are averaged instead, under several variograms, each as far as the sites bear it out.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from forecasters.spatial.kriging import Kriging, chords
from forecasters.spatial.variogram import Variogram

# Ranges as multiples of the median distance between sites, and nuggets as shares of the variance.
RANGES = (0.3, 1.0, 3.0, 9.0)
NUGGETS = (0.03, 0.15, 0.35, 0.6, 0.9)
# The log odds that each further covariate must earn, beyond the log of how many there are to choose from.
ENTRY_ODDS = 1.5
# The scatter of log concentrations that is assumed until sites show another, and how many sites that is worth.
PRIOR_SD, PRIOR_SITES = 0.15, 1.0


@dataclass(frozen=True)
class Baseline:
    positions: NDArray
    residuals: NDArray
    variogram: Variogram
    scaling: NDArray
    slopes: NDArray

    def predict(self, points: NDArray, covariates: NDArray) -> tuple[NDArray, NDArray]:
        estimates, variances = Kriging(self.variogram, self.positions).predict(self.residuals[None], points)
        return estimates + _terms(covariates, self.scaling) @ self.slopes, variances


def fit_baseline(positions: NDArray, covariates: NDArray, values: NDArray) -> Baseline:
    spread = covariates.std(axis=0)
    varies = spread > 1e-9 * np.abs(covariates).max(axis=0)
    low, high = covariates.min(axis=0), covariates.max(axis=0)
    scaling = np.array([covariates.mean(axis=0), np.where(varies, spread, np.inf), low - spread, high + spread])
    terms = _terms(covariates, scaling)
    spacing = max(float(np.median(chords(positions, positions))), 1.0)
    shapes = np.array([(nugget, spacing * reach) for nugget, reach in product(NUGGETS, RANGES)])
    columns, choices = np.column_stack([terms, values - values.mean()]), _choices(varies)
    fits = [_regressions(Variogram(nugget, 1 - nugget, reach), positions, columns, choices) for nugget, reach in shapes]
    evidence, scales, slopes = (np.array(part) for part in zip(*fits, strict=True))
    weights = softmax(evidence)
    scale, by_shape = float((weights * scales).sum()), weights.sum(axis=1)
    nugget, reach = float(by_shape @ shapes[:, 0]), float(np.exp(by_shape @ np.log(shapes[:, 1])))
    slope = np.tensordot(weights, slopes, 2)
    return Baseline(
        positions, values - terms @ slope, Variogram(scale * nugget, scale * (1 - nugget), reach), scaling, slope
    )


def _terms(covariates: NDArray, scaling: NDArray) -> NDArray:
    """Standard scores and their bends, held near the range of the sites: a summit is not extrapolated to."""
    middle, spread, low, high = scaling
    scores = (np.clip(covariates, low, high) - middle) / spread
    return np.column_stack([scores, np.abs(scores)])


def _choices(varies: NDArray) -> list[tuple[list[int], float, float]]:
    """Each regression's terms, the prior variance of their slopes, and its log prior odds."""
    usable = np.flatnonzero(varies).tolist()
    price = ENTRY_ODDS + np.log(max(len(usable), 1))
    few = [(list(terms), 0.5, -price * size) for size in range(3) for terms in combinations(usable, size)]
    bends = [term + len(varies) for term in usable]
    return few + [(terms, prior, -2 * price) for terms in (usable, usable + bends) for prior in (0.05, 1.0)]


def _regressions(
    shape: Variogram, positions: NDArray, columns: NDArray, choices: list[tuple[list[int], float, float]]
) -> tuple[NDArray, NDArray, NDArray]:
    """Log evidence, residual variance and slopes of each Bayesian regression of the last column on chosen others."""
    kriging = Kriging(shape, positions)
    white, levels = kriging.whitener @ columns, kriging.level_weights @ columns
    products = white.T @ white - np.outer(levels, levels) / kriging.level_precision
    volume = np.log(np.diag(kriging.whitener)).sum() - np.log(kriging.level_precision) / 2
    freedom = len(columns) - 1 + PRIOR_SITES
    evidence, scales = np.empty((2, len(choices)))
    slopes = np.zeros((len(choices), columns.shape[1] - 1))
    for number, (terms, prior, odds) in enumerate(choices):
        precision = products[np.ix_(terms, terms)] + np.eye(len(terms)) / prior
        slopes[number, terms] = np.linalg.solve(precision, products[terms, -1])
        misfit = products[-1, -1] - slopes[number] @ products[:-1, -1] + PRIOR_SITES * PRIOR_SD**2
        scales[number] = misfit / freedom
        evidence[number] = odds + volume - (freedom * np.log(misfit) + np.linalg.slogdet(prior * precision)[1]) / 2
    return evidence, scales, slopes
