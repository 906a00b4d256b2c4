"""What a series held just before and after a time says about that time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecasters.surface.samples import thinned

NEIGHBOURS = np.arange(-4, 4)
FADING_HOURS = np.geomspace(1, 4096, 13)
BLOCK = 20_000


@dataclass(frozen=True)
class Memory:
    """Autocorrelation as a sum of exponentials, with a share of the variance for each of `FADING_HOURS`."""

    shares: NDArray

    def recall(self, hours: NDArray, series: NDArray, at: NDArray, columns: NDArray) -> tuple[NDArray, NDArray]:
        """Krige series (hour, column) in time: the estimate at each hour and column, and the share of variance left.

        Column -1 has no past: its estimate is zero.
        """
        estimates, left = np.zeros(len(at)), np.ones(len(at))
        order = np.flatnonzero(columns >= 0)
        order = order[np.argsort(columns[order], kind="stable")]
        for rows in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1) if len(order) else ():
            values = series[:, columns[rows[0]]]
            seen = ~np.isnan(values)
            for block in np.array_split(rows, len(rows) // BLOCK + 1) if seen.any() else ():
                estimates[block], left[block] = self._krige(hours[seen], values[seen], at[block])
        return estimates, left

    def _krige(self, hours: NDArray, values: NDArray, at: NDArray) -> tuple[NDArray, NDArray]:
        places = np.searchsorted(hours, at)[:, None] + NEIGHBOURS
        real = (places >= 0) & (places < len(hours))
        places = places.clip(0, len(hours) - 1)
        lags = hours[places] - at[:, None]
        among = self._correlation(lags[:, :, None] - lags[:, None, :]) * (real[:, :, None] & real[:, None, :])
        among[:, np.eye(len(NEIGHBOURS), dtype=bool)] = 1
        cross = self._correlation(lags) * real
        weights = np.linalg.solve(among, cross[..., None])[..., 0]
        return np.vecdot(weights, values[places]), 1 - np.vecdot(weights, cross)

    def _correlation(self, lags: NDArray) -> NDArray:
        correlation = np.zeros(lags.shape)
        for share, hours in zip(self.shares[self.shares > 0], FADING_HOURS[self.shares > 0], strict=True):
            correlation += share * np.exp(np.abs(lags) / -hours)
        return correlation


def fit_memory(hours: NDArray, series: NDArray) -> Memory:
    """Fit the autocorrelation of series (hour, column) that vary about zero."""
    from scipy.optimize import nnls

    series = series[:, thinned(series.shape[1], max(1, 200_000 // len(series)))]
    variance = np.nanmean(series**2)
    steps = [step for step in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64) if step < len(hours) / 4]
    if not steps or variance == 0:
        return Memory(np.zeros(len(FADING_HOURS)))
    lags = np.concatenate([hours[step:] - hours[:-step] for step in steps])
    products = np.concatenate([series[step:] * series[:-step] for step in steps]) / variance
    bins = np.round(2 * np.log2(np.maximum(lags, 1))).astype(int)
    counts = np.isfinite(products).sum(axis=1)
    pairs, sums, lag_sums = (np.bincount(bins, each) for each in (counts, np.nansum(products, axis=1), lags * counts))
    used = pairs > 0
    if not used.any():
        return Memory(np.zeros(len(FADING_HOURS)))
    weights = np.sqrt(pairs[used])
    curves = np.exp(-(lag_sums[used] / pairs[used])[:, None] / FADING_HOURS)
    # The ridge keeps a time scale that no lag can show from taking a share.
    ridge = np.eye(len(FADING_HOURS)) * weights.max() / 20
    shares = nnls(np.vstack([curves * weights[:, None], ridge]), np.append(sums[used] / weights, np.zeros(len(ridge))))[
        0
    ]
    return Memory(shares / max(1, shares.sum() / 0.98))
