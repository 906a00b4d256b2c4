"""A case is one forecast of a window or a day, beside what was measured."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ingest.vocabulary.grades import BAD, GRADES, grade_index
from ingest.vocabulary.windows import DAY, WINDOW, day_of, latest_issue, to_korean, window_of

KEYS = ["issued", "region", "end"]
CHANCES = [f"p_{grade}" for grade in GRADES]
SPREAD = [*CHANCES, "p_over_50", "q10", "q90"]
RIVALS = ("persistence", "raw_nwp")
HORIZONS = pd.CategoricalDtype(["6h", "today", "tomorrow", "day_after"], ordered=True)
WINDOWS_A_DAY = DAY // WINDOW

# Concentrations are reported as whole numbers, so "over 50" starts where rounding gives 51.
OVER_50 = 50.5


def with_rivals(rows: pd.DataFrame, rivals: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Forecast rows with a column for the PM2.5 of each rival's rows."""
    keys = pd.MultiIndex.from_frame(rows[[*KEYS, "period"]])
    return rows.assign(
        **{
            name: rival.set_index([*KEYS, "period"]).pm25.reindex(keys).to_numpy("f4") if len(rival) else np.nan
            for name, rival in rivals.items()
        }
    )


def cases_of(
    rows: pd.DataFrame,
    measured: xr.DataArray,
    limits: Sequence[float],
    rivals: Mapping[str, pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """The windows and days of forecast rows that were measured in full.

    A day is scored on its forecast windows only. When some of today had passed, its case is the mean of the
    remaining windows and has no probabilities, because those of the day's row lean on what was measured.
    """
    rows = with_rivals(rows, rivals) if rivals else rows
    values = ["pm25", *(name for name in RIVALS if name in rows)]
    windows = rows.loc[rows.period == "6h", [*KEYS, *values, *SPREAD]]
    windows = windows.assign(measured=measured_at(measured, windows["end"], windows.region))
    days = _days(windows, rows[rows.period == "day"], [*values, "measured"])
    before = day_mean_at(measured, days["end"] - DAY, days.region)
    days["onset"] = (grade_index(days.measured, limits) >= BAD) & np.isin(grade_index(before, limits), range(BAD))
    ahead = (days["end"] - day_of(pd.DatetimeIndex(days.issued))) // DAY
    days["horizon"] = pd.Categorical.from_codes(ahead.where(ahead.between(0, 2), -2) + 1, dtype=HORIZONS)
    windows = windows.assign(
        onset=False,
        horizon=pd.Categorical.from_codes(np.zeros(len(windows), int), dtype=HORIZONS),
        lead=((windows["end"] - window_of(pd.DatetimeIndex(windows.issued))) // WINDOW + 1).astype("Int8"),
    )
    cases = pd.concat([windows, days]).dropna(subset=["pm25", "measured", "horizon"]).reset_index(drop=True)
    return cases.assign(issue_hour=to_korean(pd.DatetimeIndex(cases.issued)).hour)


def with_official(cases: pd.DataFrame, official: pd.DataFrame) -> pd.DataFrame:
    """Add the `official` grade (its position) that was announced next after each issue, for the days ahead."""
    grades = pd.DataFrame(
        {
            "issued": latest_issue(pd.DatetimeIndex(official.issued)),
            "region": official.region.to_numpy(),
            "end": official.time.to_numpy(),
            "official": official.grade.map(dict(zip(GRADES, range(len(GRADES)), strict=True))).to_numpy(float),
        }
    ).iloc[np.argsort(official.issued.to_numpy())]
    cases = cases.merge(grades.drop_duplicates(KEYS), on=KEYS, how="left")
    return cases.assign(official=cases.official.where(cases.horizon > "today"))


def episodes(cases: pd.DataFrame, limits: Sequence[float]) -> pd.DataFrame:
    """The days that matter most, once under each `episode` that they belong to."""
    days = cases[cases.horizon != "6h"]
    grade = grade_index(days.measured, limits)
    chosen = {"bad": grade >= BAD, "very_bad": grade > BAD, "over_50": days.measured >= OVER_50, "onset": days.onset}
    return pd.concat([days[mask].assign(episode=name) for name, mask in chosen.items()], ignore_index=True)


def measured_at(measured: xr.DataArray, ends: pd.Series, regions: pd.Series) -> NDArray[np.float64]:
    # A last row and column of NaN answer for the times and regions that are not there.
    table = np.pad(measured.transpose("time", "region").to_numpy().astype(float), (0, 1), constant_values=np.nan)
    return table[measured.get_index("time").get_indexer(ends), measured.get_index("region").get_indexer(regions)]


def day_mean_at(measured: xr.DataArray, ends: pd.Series, regions: pd.Series) -> NDArray[np.float64]:
    return np.mean([measured_at(measured, ends - back * WINDOW, regions) for back in range(WINDOWS_A_DAY)], axis=0)


def _days(windows: pd.DataFrame, day_rows: pd.DataFrame, values: list[str]) -> pd.DataFrame:
    by_day = windows.assign(end=day_of(pd.DatetimeIndex(windows["end"]))).groupby(KEYS, observed=True)
    days = by_day[values].mean(skipna=False).assign(windows=by_day.size()).reset_index()
    remaining = (days["end"] - window_of(pd.DatetimeIndex(days.issued))) // WINDOW + 1
    days = days[days.windows == remaining.clip(upper=WINDOWS_A_DAY)]
    days = days.merge(day_rows[[*KEYS, "pm25", *SPREAD]], on=KEYS, how="left", suffixes=("", "_of_day"))
    whole = days.pop("windows") == WINDOWS_A_DAY
    days["pm25"] = days.pop("pm25_of_day").where(whole).fillna(days.pm25)
    return days.assign(**{name: days[name].where(whole) for name in SPREAD})
