"""Kriging from one set of stations to any number of points."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from forecasters.spatial.variogram import Variogram

# Points go in blocks whose covariances with the stations stay in the processor's cache.
BLOCK_CELLS = 150_000


def chords(positions: NDArray, others: NDArray) -> NDArray:
    """Straight distance from each position (rows) to each other (columns)."""
    return _roots(np.matmul(*_square_factors(positions, others)))


def _square_factors(positions: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """Two matrices whose product is the squared distances."""
    centre = others.mean(axis=0)
    ours, theirs = positions - centre, others - centre
    left = np.column_stack([ours, np.vecdot(ours, ours), np.ones(len(ours))])
    return left, np.vstack([-2 * theirs.T, np.ones(len(theirs)), np.vecdot(theirs, theirs)])


def _roots(squares: NDArray) -> NDArray:
    """In place. Rounding can take the square of a zero distance just below zero."""
    return np.sqrt(np.abs(squares, out=squares), out=squares)


class Kriging:
    """The factored system of stations at `positions` (km). Values are (time, station), without gaps.

    Each time has a level of its own, whose variance about zero is `level_variance`. Left infinite, this is ordinary
    kriging; when finite, distant stations count for less and the estimate falls back towards zero.
    """

    def __init__(self, variogram: Variogram, positions: NDArray, level_variance: float = np.inf) -> None:
        self.variogram, self.positions = variogram, positions
        self.whitener = lapack.dtrtri(np.linalg.cholesky(variogram.among(chords(positions, positions))), lower=1)[0]
        white_ones = self.whitener.sum(axis=1)
        self.level_weights = white_ones @ self.whitener
        self.level_precision = white_ones @ white_ones + 1 / level_variance

    def predict(self, values: NDArray, points: NDArray, times: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """Estimate and variance at each point, from the row of `values` that `times` gives it (the first if None)."""
        levels, pulls = self._solve(values)
        times = np.zeros(len(points), dtype=int) if times is None else times
        sill, total = self.variogram.sill, self.variogram.nugget + self.variogram.sill
        pulled, levelled, explained = np.empty((3, len(points)))
        # Single precision halves the cost of the variances, and leaves them right to five digits of the sill.
        whitener = self.whitener.astype(np.float32, order="F")
        for block, cross in self._correlations(points):
            pulled[block] = cross @ pulls[0] if len(pulls) == 1 else np.vecdot(cross, pulls[times[block]])
            levelled[block] = cross @ self.level_weights
            white = blas.strmm(1.0, whitener, cross.astype(np.float32).T, lower=1, overwrite_b=1).T
            explained[block] = np.vecdot(white, white)
        variances = total - sill**2 * explained + (1 - sill * levelled) ** 2 / self.level_precision
        return levels[times] + sill * pulled, np.maximum(variances, 0)

    def leave_one_out(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """By how much each value exceeds its estimate from the other stations, and each station's variance."""
        precisions = (self.whitener**2).sum(axis=0) - self.level_weights**2 / self.level_precision
        return self._solve(values)[1] / precisions, 1 / precisions

    def _correlations(self, points: NDArray) -> Iterator[tuple[slice, NDArray]]:
        """The covariances of points with stations over the sill, each block in the memory of the last."""
        rate = self.variogram.rate
        left, right = _square_factors(rate * points, rate * self.positions)
        size = min(max(128, BLOCK_CELLS // len(self.positions)), max(len(points), 1))
        memory = np.empty((size, len(self.positions)))
        for start in range(0, len(points), size):
            block = slice(start, start + size)
            decay = _roots(np.matmul(left[block], right, out=memory[: len(left[block])]))
            yield block, np.exp(np.negative(decay, out=decay), out=decay)

    def _solve(self, values: NDArray) -> tuple[NDArray, NDArray]:
        levels = values @ self.level_weights / self.level_precision
        return levels, (values - levels[:, None]) @ self.whitener.T @ self.whitener
