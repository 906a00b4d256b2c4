"""Ordinary kriging of stations from one another, over many times at once."""

import numpy as np
from numpy.typing import NDArray

from forecasters.spatial.variogram import Variogram


def kriging_precision(covariances: NDArray) -> NDArray:
    """The stations' block of the inverse of the ordinary kriging system."""
    inverse = np.linalg.inv(covariances)
    sums = inverse.sum(axis=1)
    return inverse - np.outer(sums, sums) / sums.sum()


def times_by_pattern(missing: NDArray[np.bool_]) -> list[list[int]]:
    """The times of a (time, station) mask, grouped by which stations they lack."""
    groups: dict[bytes, list[int]] = {}
    for time, pattern in enumerate(np.packbits(missing, axis=1)):
        groups.setdefault(pattern.tobytes(), []).append(time)
    return list(groups.values())


def krige_gaps(variogram: Variogram, distances: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """Estimate and variance at each NaN of values (time, station); NaN elsewhere and at times with no reading.

    The whole system is inverted once, and each time then solves one only as large as its gaps.
    """
    precision = kriging_precision(variogram.among(distances))
    missing = np.isnan(values)
    pulls = np.where(missing, 0, values) @ precision
    estimates, variances = np.full((2, *values.shape), np.nan)
    for times in times_by_pattern(missing):
        gaps = np.flatnonzero(missing[times[0]])
        if 0 < len(gaps) < values.shape[1]:
            errors = np.linalg.inv(precision[np.ix_(gaps, gaps)])
            cells = np.ix_(np.array(times), gaps)
            estimates[cells], variances[cells] = -pulls[cells] @ errors, np.diag(errors)
    return estimates, variances
