"""The papers' scores of estimates against readings."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.samples import days_of
from forecasters.surface.spread import Z80

# A correlation needs at least this many readings.
LEAST_READINGS = 3


def pooled_scores(rows: pd.DataFrame) -> dict[str, float]:
    """Scores of `estimate` and `estimate_sd` against `value`, over all rows."""
    return {"n": len(rows), **_scores_by(rows, np.zeros(len(rows), dtype=int)).iloc[0].drop("n")}


def daily_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Scores of each Korean day with enough readings. They show skill in space, which the seasons hide when pooled."""
    scores = _scores_by(rows, days_of(rows))
    scores = scores[scores["n"] >= LEAST_READINGS]
    # A day's number counts from 1970 to its end, which in UTC falls on the same date.
    return scores.set_axis(pd.to_datetime(scores.index, unit="D").strftime("%Y-%m-%d")).rename_axis("day")


def _scores_by(rows: pd.DataFrame, groups: NDArray) -> pd.DataFrame:
    """With o the readings, e the estimates and ō the readings' mean:

    r2 = 1 - Σ(e-o)² / Σ(o-ō)², which is not the square of r and may be negative; slope is of o on e, above 1 when the
    estimates vary too little; nrmse = rmse / sd(o); rrmse = rmse / ō; agreement = 1 - Σ(e-o)² / Σ(|e-ō| + |o-ō|)²,
    Willmott's index from 0 to 1; inside_80 is the share of readings within their 80 % interval.
    """
    value, estimate = rows["value"], rows["estimate"]
    error, level = estimate - value, value.groupby(groups).transform("mean")
    ours, theirs = value - level, estimate - estimate.groupby(groups).transform("mean")
    terms = {
        "level": level,
        "bias": error,
        "mae": error.abs(),
        "mse": error**2,
        "variance": ours**2,
        "estimate_variance": theirs**2,
        "covariance": ours * theirs,
        "potential": ((estimate - level).abs() + ours.abs()) ** 2,
        "inside_80": error.abs() <= Z80 * rows["estimate_sd"],
    }
    grouped = pd.DataFrame(terms).groupby(groups)
    mean = grouped.mean()
    rmse, tiny = np.sqrt(mean["mse"]), (1e-9 * mean["level"]) ** 2
    variance, spread = (mean[name].where(mean[name] > tiny) for name in ("variance", "estimate_variance"))
    scores = {
        "n": grouped.size(),
        "r": mean["covariance"] / np.sqrt(variance * spread),
        "r2": 1 - mean["mse"] / variance,
        "slope": mean["covariance"] / spread,
        "rmse": rmse,
        "nrmse": rmse / np.sqrt(variance),
        "rrmse": rmse / mean["level"].where(mean["level"] > 0),
        "mae": mean["mae"],
        "bias": mean["bias"],
        "agreement": 1 - mean["mse"] / mean["potential"].where(mean["potential"] > tiny),
        "inside_80": mean["inside_80"],
    }
    return pd.DataFrame(scores)
