"""Forecast rows: one for each window, and one for each day that is wholly measured or forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional import classes
from forecasters.regional.history import History
from forecasters.regional.series import Series
from forecasters.verification.cases import OVER_50, WINDOWS_A_DAY
from ingest.vocabulary.grades import GRADES, grade_edges, grade_name
from ingest.vocabulary.windows import DAY, WINDOW, day_of, lead_end

LEVELS = np.array([0.1, 0.5, 0.9])

# SciPy has these too, but importing it would take a tenth of an issue's time.
_NORMAL_LEVELS = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
_normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])


@dataclass(frozen=True)
class Spread:
    """How sure an outlook is."""

    chances: NDArray
    """By (issue, region, lead, class)."""

    edges: NDArray

    correlation: NDArray
    """Between the errors of windows 0, 1, 2 and 3 apart."""


@dataclass(frozen=True)
class Outlook:
    """Forecasts by (issue, region, lead), NaN where there is none."""

    issues: pd.DatetimeIndex
    regions: Sequence[str]
    pm25: NDArray
    spread: Spread | None = None
    """Without it, the value is forecast as certain."""

    lacking: dict[str, NDArray[np.bool_]] | None = None
    """Where each named input was missing."""


def forecast_rows(outlook: Outlook, history: History, limits: Sequence[float]) -> pd.DataFrame:
    """Ordered by issue and region, then windows before days."""
    thresholds = np.append(grade_edges(limits), OVER_50)
    days = _Days(outlook, history)
    periods = [_window_spread(outlook, thresholds), days.spread(thresholds)]
    below, quantiles = (np.concatenate(parts, axis=2) for parts in zip(*periods, strict=True))
    pm25 = np.concatenate([outlook.pm25, days.mean], axis=2)
    kept = np.isfinite(pm25)
    issue, region, position = np.nonzero(kept)

    issued, leads = outlook.issues[issue], outlook.pm25.shape[2]
    is_day = position >= leads
    length = np.where(is_day, DAY.to_timedelta64(), WINDOW.to_timedelta64())
    end = np.where(is_day, day_of(issued), lead_end(issued, 1)) + np.where(is_day, position - leads, position) * length
    values, below = pm25[kept].astype(float).round(1), below[kept].clip(0, 1).round(4)
    grade_chances = np.diff(below[:, :-1], prepend=0, append=1).round(4)
    return pd.DataFrame(
        {
            "issued": issued,
            "region": np.array(outlook.regions, dtype=object)[region],
            "period": np.where(is_day, "day", "6h").astype(object),
            "start": end - length,
            "end": end,
            "pm25": values,
            "grade": grade_name(values, limits),
            **{f"p_{grade}": grade_chances[:, index] for index, grade in enumerate(GRADES)},
            "p_over_50": (1 - below[:, -1]).round(4),
            **dict(zip(("q10", "q50", "q90"), quantiles[kept].round(1).T, strict=True)),
            "missing_inputs": _missing_inputs(outlook, days, kept),
        }
    ).astype(dict.fromkeys(("region", "period", "grade", "missing_inputs"), "str"))


def _window_spread(outlook: Outlook, thresholds: NDArray) -> tuple[NDArray, NDArray]:
    if outlook.spread is None:
        return _certain(outlook.pm25, thresholds)
    chances, edges = outlook.spread.chances, outlook.spread.edges
    return classes.chance_below(chances, edges, thresholds), classes.quantiles(chances, edges, LEVELS)


def _certain(values: NDArray, thresholds: NDArray) -> tuple[NDArray, NDArray]:
    values = values.astype(float).round(1)[..., None]
    return (values < thresholds).astype(float), values.repeat(len(LEVELS), axis=-1)


class _Days:
    """Windows regrouped by (issue, region, day, window of the day), from the day of the issue on."""

    def __init__(self, outlook: Outlook, history: History) -> None:
        self._outlook = outlook
        leads = outlook.pm25.shape[2]
        passed = np.asarray(WINDOWS_A_DAY - 1 - (day_of(outlook.issues) - lead_end(outlook.issues, 1)) // WINDOW)
        count = (leads + WINDOWS_A_DAY - 1) // WINDOWS_A_DAY
        self._lead = np.arange(count * WINDOWS_A_DAY) - passed[:, None, None] + 1
        measured = Series.of(history.measured, outlook.regions, lead_end(outlook.issues, 0), WINDOW)
        earlier = np.concatenate([measured.mean(1, back) for back in range(WINDOWS_A_DAY - 1)], axis=2)
        self._measured = self._grouped(earlier, 1 - self._lead, 0).sum(axis=-1) / WINDOWS_A_DAY
        self._forecast = self.of(outlook.pm25, np.nan).sum(axis=-1) / WINDOWS_A_DAY
        self.mean = self._measured + self._forecast

    def of(self, by_lead: NDArray, beyond: float) -> NDArray:
        """Zero for the windows that are past, and `beyond` after the last lead."""
        padded = np.concatenate([np.zeros_like(by_lead[..., :1]), by_lead], axis=2)
        return self._grouped(padded, np.maximum(self._lead, 0) + 1, beyond)

    @staticmethod
    def _grouped(values: NDArray, number: NDArray, outside: float) -> NDArray:
        taken = np.take_along_axis(values, np.clip(number, 1, values.shape[2]) - 1, axis=2)
        taken = np.where((number >= 1) & (number <= values.shape[2]), taken, outside)
        return taken.reshape(*taken.shape[:2], taken.shape[2] // WINDOWS_A_DAY, WINDOWS_A_DAY)

    def spread(self, thresholds: NDArray) -> tuple[NDArray, NDArray]:
        """The forecast part of a day is log-normal, with the mean and variance of its correlated windows."""
        spread = self._outlook.spread
        if spread is None:
            return _certain(self.mean, thresholds)
        deviations = self.of(classes.moments(spread.chances, spread.edges)[1], np.nan) / WINDOWS_A_DAY
        slots = np.arange(WINDOWS_A_DAY)
        variance = (deviations @ spread.correlation[np.abs(slots - slots[:, None])] * deviations).sum(axis=-1)
        offset = classes.LOG_OFFSET * (deviations > 0).mean(axis=-1)
        sigma = np.sqrt(np.log1p(variance / (self._forecast + offset) ** 2))[..., None]
        median = (self._forecast + offset)[..., None] * np.exp(-(sigma**2) / 2)
        floor = (self._measured - offset)[..., None]
        below = _normal_cdf(np.log(np.maximum(thresholds - floor, 1e-9) / median) / sigma)
        return below, np.maximum(floor + median * np.exp(sigma * _NORMAL_LEVELS), self._measured[..., None])


def _missing_inputs(outlook: Outlook, days: _Days, kept: NDArray[np.bool_]) -> NDArray[np.object_]:
    """A day lacks whatever one of its windows lacks."""
    codes, texts = np.zeros(kept.sum(), dtype=np.intp), [""]
    for name, where in (outlook.lacking or {}).items():
        if where.any():
            windows = np.broadcast_to(where, outlook.pm25.shape)
            lacks = np.concatenate([windows, days.of(windows, False).any(axis=-1)], axis=2)[kept]
            codes, pairs = pd.factorize(codes * 2 + lacks)
            texts = [f"{texts[pair // 2]}; {name}" if pair % 2 else texts[pair // 2] for pair in pairs]
    return np.array([text.removeprefix("; ") for text in texts], dtype=object)[codes]
