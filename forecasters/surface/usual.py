"""What each covariate usually is at a site. Averaged over time, a noisy, cloudy column shows where the sources are."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.samples import means_by, split_levels


def usual_values(known: pd.DataFrame, others: pd.DataFrame, sites: NDArray, name: str) -> NDArray:
    """A covariate's long-run value at each numbered site; `sites` numbers the known samples and then the others.

    The known samples alone settle their own sites. A site seen few times is drawn towards the middle, as far as the
    covariate varies in time rather than between sites.
    """
    values = np.concatenate([known[name], others[name]]).astype(float)
    times = pd.factorize(np.concatenate([known["time"], others["time"]]))[0]
    seen = ~np.isnan(values)
    taught = seen & (np.arange(len(values)) < len(known))
    if not taught.any():
        return np.zeros(sites.max() + 1)
    levels, offsets = split_levels(times[taught], sites[taught], values[taught])
    middle = values[taught].mean()
    if pd.Series(values[taught]).groupby(sites[taught]).std().fillna(0).max() == 0:
        levels, noise = np.full(len(levels), middle), 0.0
    else:
        freedom = max(taught.sum() - np.isfinite(levels).sum() - np.isfinite(offsets).sum() + 1, 1)
        noise = ((values[taught] - levels[times[taught]] - offsets[sites[taught]]) ** 2).sum() / freedom
    levels = np.append(levels, np.full(times.max() + 1 - len(levels), np.nan if noise else middle))
    departures = values - levels[times]
    counted = taught | (~np.isnan(departures) & (sites > sites[: len(known)].max()))
    counts = np.bincount(sites[counted], minlength=sites.max() + 1)
    means = np.nan_to_num(means_by(sites[counted], departures[counted], len(counts)))
    signal = np.nanvar(offsets) - noise * np.mean(1 / counts[: len(offsets)][np.isfinite(offsets)])
    trust = counts / (counts + noise / signal + 1e-12) if signal > 0 else float(noise == 0)
    return middle + trust * means
