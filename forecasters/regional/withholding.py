"""Outages to train through, so that a real one costs little."""

import numpy as np
from numpy.typing import NDArray

from forecasters.regional.encoding import Column
from forecasters.regional.features import LEAD
from forecasters.regional.run_features import chemistry_input, weather_input
from forecasters.regional.situation import (
    CHEMISTRY_MODEL,
    CONCENTRATIONS,
    GROUPS,
    NEIGHBOURS,
    PM25,
    POLLUTION,
    WEATHER_MODEL,
    Sources,
)

OUTAGES = 4096
# How often each is hidden: one input, a group, and the groups that arrive through one feed.
INPUT, GROUP = 0.05, 0.08
FEEDS = {
    (WEATHER_MODEL, CHEMISTRY_MODEL): 0.25,
    (PM25, POLLUTION, NEIGHBOURS): 0.03,
}
# A model further down the operator's list is hidden more, so that the networks lean on the first.
LATER_MODEL = 0.4
# Years of data hold few independent days. Blurring keeps the networks from learning them by heart.
NOISE = 0.35


def outage_masks(columns: list[Column], sources: Sources, random: np.random.Generator) -> NDArray[np.float32]:
    """By (outage, column): a factor near 1, or 0 where the column is hidden."""
    later = {*map(weather_input, sources.weather_models[1:]), *map(chemistry_input, sources.chemistry_models[1:])}
    inputs = dict.fromkeys(name for column in columns for name in column.needs)
    chances = {**dict.fromkeys(GROUPS, GROUP), **{name: LATER_MODEL if name in later else INPUT for name in inputs}}
    out = {name: random.random(OUTAGES) < chance for name, chance in chances.items()}
    for groups, chance in FEEDS.items():
        down = random.random(OUTAGES) < chance
        out.update({group: out[group] | down for group in groups})
    out[""] = np.zeros(OUTAGES, dtype=bool)
    hidden = [np.any([out[name] for name in (column.group, *column.needs)], axis=0) for column in columns]
    blur = random.normal(1, [NOISE * _blurred(column) for column in columns], (OUTAGES, len(columns)))
    return (~np.transpose(hidden) * blur).astype(np.float32)


def _blurred(column: Column) -> bool:
    """Not concentrations, or the networks would learn to doubt the highest; nor markers and the lead."""
    return column.group not in CONCENTRATIONS and column.margin > 0 and column.name != LEAD
