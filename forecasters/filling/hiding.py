"""Hiding readings in the shape of outages, to learn from and to score on. Masks are (station, time)."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

GAP_LENGTHS = (1, 3, 12, 72, 336)
SCORED_SHARE = 0.01
PRACTICE_LENGTHS = (1, 3, 12, 48, 200)
PRACTICE_SHARE = 0.02
# Real outages are moved in up to about this share of the hours.
REAL_SHARE = 0.1


def without(hours: xr.Dataset, hidden: NDArray[np.bool_], names: Iterable[str]) -> xr.Dataset:
    shown = xr.Variable(("station", "time"), ~hidden)
    return hours.assign({name: hours[name].where(shown) for name in names})


def practice_gaps(known: NDArray[np.bool_], usable: NDArray[np.bool_], random: np.random.Generator) -> NDArray:
    """Outages of all lengths, silences of the whole network, and its own real outages moved to other hours."""
    hours = known.shape[1]
    hidden = np.zeros(known.shape, bool)
    for length in PRACTICE_LENGTHS:
        count = random.poisson(PRACTICE_SHARE * known.size / length)
        lengths = np.maximum(length * np.exp(random.uniform(-0.7, 0.5, count)), 1).round().astype(int)
        starts = np.repeat(random.integers(known.size, size=count) - lengths.cumsum(), lengths)
        hidden.flat[(starts + np.arange(lengths.sum())) % known.size] = True
    for start in random.integers(hours, size=random.poisson(hours / 1000)):
        hidden[:, start : start + int(np.exp(random.uniform(0, 3)))] = True
    real = np.roll(~known[:, usable], random.integers(hours), axis=1)
    real &= real.mean(axis=1, keepdims=True) < 0.6
    spells = random.random(hours // 100 + 1) * real.mean() < REAL_SHARE
    hidden[:, usable] |= real & spells.repeat(100)[: real.shape[1]]
    return hidden & known & usable


def scored_gaps(known: NDArray[np.bool_], usable: NDArray[np.bool_], random: np.random.Generator) -> NDArray:
    """Each hidden reading's gap length, and 0 elsewhere: a hundredth of the usable readings for each length that fits.

    Gaps lie within the usable hours, begin and end at a reading, and do not touch each other.
    """
    lengths = np.zeros(known.shape, np.int16)
    candidates = np.flatnonzero(known & usable)
    for length in sorted(GAP_LENGTHS, reverse=True):
        wanted = max(round(SCORED_SHARE * len(candidates) / length), 1)
        if 3 * length > known.shape[1] or not len(candidates):
            continue
        for station, start in zip(*np.divmod(random.choice(candidates, 20 * wanted), known.shape[1]), strict=True):
            span = slice(start, start + length + 2)
            if known[station, span][length + 1 :].any() and usable[span].all() and not lengths[station, span].any():
                lengths[station, start + 1 : start + 1 + length] = length
                if not (wanted := wanted - 1):
                    break
    return lengths * known
