"""Each station regressed on its neighbours, with weights refitted every week from the hours around it.

Monitors drift and are replaced, so recent weights beat those of a long history, and a new station needs no training.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from forecasters.filling.guess import Guess

NEIGHBOURS = 14
LAGGED_NEIGHBOURS = 6
WEEK = 168
WEEKS = 10
FADING_WEEKS = 5.0
# Errors last for hours, so the fit is to what each hour adds to this share of the one before.
WHITENING = 0.5
# Weighting by distance alone counts for as much as this many hours of readings.
PRIOR_HOURS = 300
RIDGE = 0.01
# No hour weighs more than this many ordinary ones, so one wild reading does not spoil weeks of weights.
MOST_INFLUENCE = 15


@dataclass(frozen=True)
class Fit:
    expected: NDArray
    """(station, time)"""
    cover: NDArray
    """The share of the neighbours that report, by closeness."""
    neighbours: NDArray
    """(station, week, rank); a place without a neighbour holds the station itself."""
    weights: NDArray
    """The neighbours' weights at the same hour."""


def regress(
    guess: Guess, extras: NDArray, closeness: NDArray, stations: NDArray, *, past_only: bool, first_week: int = 0
) -> Fit:
    """Fit these stations from `first_week` on. `extras` are further predictors as (station, predictor, time)."""
    weeks = guess.known.shape[1] // WEEK
    recall = _recall(weeks, past_only)
    active = guess.known.reshape(-1, weeks, WEEK).any(axis=2) @ recall.T > 0
    places = np.tile(stations[:, None, None], (1, weeks, NEIGHBOURS))
    expected = guess.around[stations]
    fit = Fit(expected, np.zeros_like(expected), places, np.zeros(places.shape, np.float32))
    for row, station in enumerate(stations):
        for near, first, last in _neighbourhoods(closeness[station], active, first_week):
            used = np.flatnonzero(recall[first:last].any(axis=0))
            start, end = min(used[0], first), max(used[-1] + 1, last)
            hours = slice(start * WEEK, end * WEEK)
            share = closeness[station, near] / closeness[station, near].sum()
            base, rows = _predictors(guess, extras[row], near, share, hours, past_only)
            cover = share @ guess.known[near, hours]
            target, trust = guess.values[station, hours] - base, guess.known[station, hours] * cover
            slopes = _ridge(rows, target, trust, recall[first:last, start:end])
            wanted, inside = slice(first * WEEK, last * WEEK), slice((first - start) * WEEK, (last - start) * WEEK)
            fitted = base[inside] + (slopes[:, None] @ _weekly(rows[:, inside])).ravel()
            np.copyto(fit.expected[row, wanted], fitted, where=~np.isnan(fitted))
            fit.cover[row, wanted] = cover[inside]
            fit.neighbours[row, first:last, : len(near)] = near
            fit.weights[row, first:last, : len(near)] = share + slopes[:, 1 : 1 + len(near)]
    return fit


def _recall(weeks: int, past_only: bool) -> NDArray[np.float32]:
    """How much each week's fit (rows) takes from each week."""
    ago = np.subtract.outer(np.arange(weeks), np.arange(weeks))
    within = (ago > 0) & (ago <= WEEKS) if past_only else abs(ago) <= 2 * WEEKS
    return (np.exp(-abs(ago) / FADING_WEEKS) * within).astype(np.float32)


def _neighbourhoods(closeness: NDArray, active: NDArray[np.bool_], first_week: int) -> list[tuple[NDArray, int, int]]:
    """The nearest working stations, and the weeks `[first, last)` for which they stay so."""
    ranked = np.argsort(-closeness, kind="stable")[: np.count_nonzero(closeness)]
    chosen = active[ranked, first_week:]
    chosen &= chosen.cumsum(axis=0) <= NEIGHBOURS
    changes = [0, *(np.flatnonzero((chosen[:, 1:] != chosen[:, :-1]).any(axis=0)) + 1), chosen.shape[1]]
    spells = [(ranked[chosen[:, first]], first_week + first, first_week + last) for first, last in pairwise(changes)]
    return [spell for spell in spells if len(spell[0])]


def _predictors(
    guess: Guess, extras: NDArray, near: NDArray, share: NDArray, hours: slice, past_only: bool
) -> tuple[NDArray, NDArray]:
    """The neighbours' weighted mean, and what may correct it: a constant first, then each neighbour's departure.

    Earlier and later hours tell of air that reaches the neighbours before or after the station.
    """
    now = guess.values[near, hours]
    base = share @ now
    nearest = np.full((len(near[:LAGGED_NEIGHBOURS]), guess.values.shape[1] + 4), np.nan, np.float32)
    nearest[:, 2:-2] = guess.values[near[:LAGGED_NEIGHBOURS]]
    lags = (-1, -2) if past_only else (-1, -2, 1, 2)
    changes = [nearest[:, 2 + lag :][:, hours] - now[:LAGGED_NEIGHBOURS] for lag in lags]
    rows = np.vstack([np.ones_like(base), now - base, base, *changes, extras[:, hours]])
    rows[np.isnan(rows)] = 0
    return base, rows


def _weekly(rows: NDArray) -> NDArray:
    return rows.reshape(len(rows), -1, WEEK).transpose(1, 0, 2)


def _ridge(rows: NDArray, target: NDArray, trust: NDArray, recall: NDArray) -> NDArray:
    """Each week's slopes, which shrink to zero, and so to plain weighting by distance, when readings are few."""
    series = np.vstack([rows, np.where(trust > 0, target, 0)])
    series.ravel()[1:] -= WHITENING * series.ravel()[:-1]
    trust = (trust * np.roll(trust > 0, 1)).reshape(-1, WEEK) * _moderation(_weekly(series))
    # A week stands on its own hours, so its first one, which has none before it, is left out.
    trust[:, 0] = 0
    series *= np.sqrt(trust).ravel()
    series, size = _weekly(series), len(rows)
    moments = recall @ (series @ series.transpose(0, 2, 1)).reshape(len(series), -1)
    moments = moments.reshape(-1, size + 1, size + 1).astype(float)
    hours = (recall > 0) @ trust.sum(axis=1) + 1
    squares = np.einsum("wii->wi", moments)[:, :size]
    spread = squares - moments[:, 0, :size] ** 2 / (moments[:, :1, 0] + 1e-9)
    squares += (spread + 1e-3 * squares) * (RIDGE + PRIOR_HOURS / hours[:, None]) + 1e-12
    squares[:, 0] *= 1 + 12 / hours
    return np.linalg.solve(moments[:, :size, :size], moments[:, :size, size:])[..., 0].astype(np.float32)


def _moderation(series: NDArray) -> NDArray:
    """Less than one for the hours in which the station or its nearest neighbours stray far more than in most."""
    straying = series[:, -1] ** 2 + np.square(series[:, 1 : 1 + LAGGED_NEIGHBOURS]).mean(axis=1)
    most = MOST_INFLUENCE * np.sort(straying[:, 1:], axis=1)[:, WEEK // 2 - 1, None] + 1e-12
    return most / np.maximum(straying, most)
