"""A run's fields at sampled points, reduced to regional six-hour windows. Every model takes this one route."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ingest.archive.batches import Batch
from ingest.readers import units
from ingest.vocabulary.variables import FORECAST, SUMMED
from ingest.vocabulary.windows import COMPLETE_SHARE, HOUR, WINDOW, window_of

HOURS = WINDOW // HOUR

Step = tuple[pd.Timestamp, pd.Timestamp, np.ndarray]
"""A beginning, an end, and each region's rain or value times hours between them."""


@dataclass(frozen=True)
class Field:
    """One variable in the vocabulary's unit: its state at `end`, or its mean (rain: its total) since `begin`."""

    variable: str
    begin: pd.Timestamp
    end: pd.Timestamp
    regions: tuple[str, ...]
    values: np.ndarray
    """One for each point, whose region is in `regions`."""


@dataclass(frozen=True)
class Part:
    """What one file holds of one run on one grid."""

    model: str | None
    start: pd.Timestamp
    spacing_km: float
    fields: list[Field]


def hourly_fields(hours: pd.DataFrame) -> Iterator[Field]:
    """Fields from rows of `region, time` and variables, one row for each point and hour.

    Rain and radiation are those of the hour before the stamp; the rest are states at the stamp.
    """
    variables = [variable for variable in FORECAST if variable in hours]
    for time, rows in hours.groupby("time"):
        regions = tuple(rows["region"])
        for variable, values in zip(variables, rows[variables].to_numpy(float).T, strict=True):
            yield Field(variable, time - HOUR if variable in ("rain", "radiation") else time, time, regions, values)


def reduce_run(fields: Iterable[Field], *, model: str, start: pd.Timestamp, available: pd.Timestamp) -> Batch:
    """The nwp rows of the windows that the fields cover. Of two fields for the same period, the later counts."""
    by_variable = defaultdict(list)
    for field in _with_humidity(list(fields)):
        by_variable[field.variable].append(field)
    windows = {name: _windows(name, by_variable[name]).stack() for name in FORECAST if name in by_variable}
    rows = pd.DataFrame(windows).dropna(how="all").dropna(axis="columns", how="all")
    rows = rows.rename_axis(["time", "region"]).reset_index() if len(rows) else pd.DataFrame(columns=["time", "region"])
    return Batch("nwp", rows.assign(model=model, start=start, available=available))


def _with_humidity(fields: list[Field]) -> list[Field]:
    """A model gives humidity or the dew point, and the other follows at each point."""
    at: dict[tuple, Field] = {(field.variable, field.begin, field.end, field.regions): field for field in fields}
    rules = (("dew_point", "humidity", units.relative_humidity), ("humidity", "dew_point", units.dew_point))
    derived = [
        replace(field, variable=wanted, values=rule(field.values, at[given, *place].values))
        for (variable, *place), field in at.items()
        for given, wanted, rule in rules
        if variable == "temperature" and (given, *place) in at and (wanted, *place) not in at
    ]
    return fields + derived


def _windows(variable: str, fields: list[Field]) -> pd.DataFrame:
    """Windows by regions."""
    means = _regional_means(fields)
    begins, ends = (means.index.get_level_values(level) for level in (0, 1))
    last = window_of(ends.max())
    axis = pd.date_range(window_of(begins.min()) - WINDOW + HOUR, last, freq=HOUR)
    states = means[begins == ends].droplevel(0)
    hours = _from_periods(means[begins < ends], axis, variable in SUMMED).fillna(_from_states(states, axis))
    grouped = hours.groupby(window_of(axis))
    if variable in SUMMED:
        return grouped.sum(min_count=HOURS)
    windows = grouped.mean().where(grouped.count() >= COMPLETE_SHARE * HOURS)
    if (np.diff(states.index) >= WINDOW).all():
        # With six-hourly steps, the state in the middle of a window is all that the run says about it.
        windows = windows.fillna(states.set_axis(states.index + WINDOW / 2))
    return windows


def _regional_means(fields: list[Field]) -> pd.DataFrame:
    """Periods (begin, end) by regions."""
    by_points = defaultdict(list)
    for field in fields:
        by_points[field.regions].append(field)
    parts = [
        pd.DataFrame(
            np.stack([field.values for field in alike], axis=1, dtype=float),
            columns=pd.MultiIndex.from_tuples([(field.begin, field.end) for field in alike]),
        )
        .groupby(np.array(regions))
        .mean()
        .T
        for regions, alike in by_points.items()
    ]
    return pd.concat(parts).groupby(level=[0, 1]).last()


def _from_states(states: pd.DataFrame, axis: pd.DatetimeIndex) -> pd.DataFrame:
    """Hours between steps up to six hours apart lie on a straight line."""
    known = states.reindex(states.index.union(axis))
    steps = known.notna().mul((known.index - axis[0]) / HOUR, axis="index").where(known.notna())
    return known.interpolate("time", limit_area="inside").where(steps.bfill() - steps.ffill() <= HOURS).reindex(axis)


def _from_periods(periods: pd.DataFrame, axis: pd.DatetimeIndex, summed: bool) -> pd.DataFrame:
    """Each hour's share of the shortest step that holds it."""
    hours = np.full((len(axis), periods.shape[1]), np.nan)
    for since, end, amount in sorted(_hours_joined(_steps(periods, summed)), key=lambda step: step[0] - step[1]):
        if HOUR <= end - since <= WINDOW:
            covered = slice(*axis.searchsorted([since, end], side="right"))
            # Packing errors can make a running total fall a little.
            rate = (np.maximum(amount, 0) if summed else amount) / ((end - since) / HOUR)
            hours[covered] = np.where(np.isnan(rate), hours[covered], rate)
    return pd.DataFrame(hours, axis, periods.columns)


def _steps(periods: pd.DataFrame, summed: bool) -> Iterator[Step]:
    """Periods with one beginning are running totals, and their differences are what is new."""
    previous: dict[pd.Timestamp, tuple[pd.Timestamp, np.ndarray]] = {}
    for (begin, end), values in zip(periods.index, periods.to_numpy(), strict=True):
        total = values if summed else values * ((end - begin) / HOUR)
        since, before = previous.get(begin, (begin, np.zeros_like(total)))
        previous[begin] = end, total
        yield since, end, total - before


def _hours_joined(steps: Iterable[Step]) -> list[Step]:
    """Steps of minutes add up to their hour."""
    joined: list[Step] = []
    for since, end, amount in steps:
        if joined and joined[-1][1] == since and end <= since.ceil(HOUR):
            since, _, before = joined.pop()
            amount = amount + before
        joined.append((since, end, amount))
    return joined
