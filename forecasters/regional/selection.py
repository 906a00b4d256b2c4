"""Which regions, models and inputs have enough history to learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.holdout import held_out
from forecasters.regional.history import History
from forecasters.regional.situation import CHEMISTRY_MODEL, OBSERVED_WEATHER, PM25, WEATHER_MODEL, Feature, Situation
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.variables import FORECAST_WEATHER
from ingest.vocabulary.windows import DAY, day_of, to_seconds

LEAST_DAYS = 180
LEAST_REGION_DAYS = 30
# With less, an input teaches the networks its season more than its effect.
LEAST_INPUT_DAYS = {CHEMISTRY_MODEL: 21, WEATHER_MODEL: 85, PM25: 0}
LEAST_OTHER_DAYS = 60
# An input that is silent for this long before the end of a region's record has stopped for good.
STOPPED_AFTER = 30 * DAY


def regions_with_history(history: History, geography: Geography) -> list[str]:
    table = history.measured_table(geography.regions)
    measured = table.notna().groupby(day_of(pd.DatetimeIndex(table.index))).any()
    # Each of a day's four windows has networks of its own to train.
    stamps = pd.DatetimeIndex(table.index)
    learned = table[~held_out(stamps)].groupby(stamps[~held_out(stamps)].hour).count().min()
    enough = (measured.sum() >= LEAST_REGION_DAYS) & (learned >= LEAST_REGION_DAYS // 2)
    regions = list(table.columns[enough])
    days = int(measured[regions or list(geography.regions)].any(axis=1).sum())
    if days < LEAST_DAYS or not regions:
        raise DustcastError(
            f"Training needs {LEAST_DAYS} days of regional PM2.5 and has {days}; load older observations and their "
            "station list with `dustcast import`, or train up to a later date."
        )
    return regions


def models_with(variables: Sequence[str], runs: pd.DataFrame, regions: Sequence[str]) -> list[str]:
    """The models that forecast any of the variables: those still arriving first, and among them the longest archive."""
    useful = runs.reindex(columns=variables).notna().any(axis=1) & runs["region"].isin(regions)
    arrivals = runs.loc[useful, ["model", "available"]].drop_duplicates()
    days = arrivals["available"].dt.floor("D").groupby(arrivals["model"], observed=True).agg(["nunique", "max"])
    days["arriving"] = days["max"] >= days["max"].max() - STOPPED_AFTER
    return [str(model) for model in days.sort_values(["arriving", "nunique"], ascending=False, kind="stable").index]


def weather_model_of(runs: pd.DataFrame, regions: Sequence[str]) -> list[str]:
    return models_with(FORECAST_WEATHER, runs, regions)[:1]


def chemistry_model_of(runs: pd.DataFrame, regions: Sequence[str]) -> list[str]:
    return models_with(["pm25"], runs, regions)[:1]


@dataclass
class Selection:
    features: list[Feature] = field(default_factory=list)
    expected: dict[str, list[bool]] = field(default_factory=dict)
    """For each input in use, whether each region still gets it."""

    left_out: dict[str, str] = field(default_factory=dict)


def select(features: Iterable[Feature], known: Situation, has_target: NDArray[np.bool_]) -> Selection:
    """`has_target` is by (issue, region)."""
    chosen, judged = Selection(), dict[str, int]()
    seconds = to_seconds(known.issues)[:, None]
    recent = has_target & (seconds >= (seconds * has_target).max(axis=0) - STOPPED_AFTER.total_seconds())
    for feature in features:
        if not set(feature.needs[1:]) <= chosen.expected.keys():
            continue
        if feature.needs and (name := feature.needs[0]) not in judged:
            present = np.isfinite(feature.values).any(axis=-1) & has_target
            days = judged[name] = day_of(known.issues[present.any(axis=1)]).nunique()
            arriving = (present & recent).any(axis=0)
            if fault := _fault(days, LEAST_INPUT_DAYS.get(feature.group, LEAST_OTHER_DAYS), arriving.any()):
                # No model forecasts every variable, so one that it never had is no news.
                if days or len(feature.needs) == 1:
                    chosen.left_out[name] = fault
            else:
                chosen.expected[name] = arriving.tolist()
        if set(feature.needs) <= chosen.expected.keys() and np.isfinite(feature.values).any():
            # Weather seen for part of a year counts for that part.
            seen = min(judged[feature.needs[0]] / 365, 1) if feature.group in (WEATHER_MODEL, OBSERVED_WEATHER) else 1
            chosen.features.append(replace(feature, gain=feature.gain * seen))
    return chosen


def _fault(days: int, least: int, arriving: bool) -> str | None:
    if not days:
        return "no data"
    if not arriving:
        return f"stopped arriving over {STOPPED_AFTER.days} days before the end of the data"
    return f"{days} days of history, and {least} are needed" if days < least else None
