"""Whether a candidate is fit to go live, judged on windows that neither it nor its rivals learned from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from forecasters.holdout import held_out
from forecasters.verification.cases import CHANCES, KEYS, RIVALS, day_mean_at, measured_at
from forecasters.verification.scores import ranked_probability
from ingest.vocabulary.grades import BAD, grade_index
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.windows import DAY, WINDOW, day_of, to_korean

WEEK_WINDOWS = 7 * DAY // WINDOW
RECENT_DAYS = 21
WINTER_MONTHS = (12, 1, 2, 3)

# The share of the live version's forecasts in an area that a candidate may lack.
LACKING = 0.02


@dataclass(frozen=True)
class Check:
    """Lower is better in every measure. A check passes when the candidate's value is within the limit."""

    scope: str
    measure: str
    rival: str
    days: int
    candidate: float | None
    rival_value: float | None
    limit: float | None
    result: str

    def __str__(self) -> str:
        against = f" against {self.rival_value:.3g} for {self.rival}" if self.rival_value is not None else ""
        return f"{self.scope} {self.measure} {self.candidate:.3g}{against} (limit {self.limit:.3g})"


def held_out_issues(measured: xr.DataArray, weeks: int) -> pd.DatetimeIndex:
    """The issues of the latest held-out weeks that have measurements."""
    ends = pd.DatetimeIndex(measured.get_index("time")[measured.notnull().any("region").to_numpy()])
    return ends[held_out(ends)][-weeks * WEEK_WINDOWS :] - WINDOW / 2


def run_checks(
    rows: Mapping[str, pd.DataFrame],
    measured: xr.DataArray,
    geography: Geography,
    *,
    margin: float,
    part_margin: float,
    fewest_days: int,
) -> list[Check]:
    """Check the rows of the `candidate` against those of `persistence`, `raw_nwp` and, if there is one, `live`."""
    limits = geography.limits["pm25"]
    losses = pd.concat({name: _losses(each, measured, limits) for name, each in rows.items()}, axis=1)
    parts = _parts(losses.index.to_frame(index=False), measured, geography)
    areas = {area: mask for area, mask in parts.items() if area in geography.areas and mask.any()}
    everything = np.ones(len(losses), bool)

    def compare(scope: str, mask: np.ndarray, measure: str, rival: str, allowed: float) -> Check:
        pairs = losses.loc[mask, [("candidate", measure), (rival, measure)]].dropna()
        days = day_of(pd.DatetimeIndex(pairs.index.get_level_values("end"))).nunique()
        if days < fewest_days:
            return Check(scope, measure, rival, days, None, None, None, "untested")
        ours, theirs = pairs.mean().to_numpy() ** (0.5 if measure == "rmse" else 1)
        return _judged(scope, measure, rival, days, ours, theirs, theirs * (1 + allowed))

    checks = [_judged("overall", "unsound share", "", 0, _unsound_share(rows["candidate"]), None, 0)]
    checks += [compare("overall", everything, "rmse", rival, 0) for rival in RIVALS]
    checks += [compare("overall", everything, "rps", "persistence", 0)]
    checks += [compare(area, mask, "rmse", "persistence", part_margin) for area, mask in areas.items()]
    if "live" in rows:
        checks += [compare("overall", everything, measure, "live", margin) for measure in ("rmse", "rps")]
        scopes = {scope: mask for scope, mask in parts.items() if scope in areas or scope not in geography.areas}
        # Bad days are what the service is for, so they get no more slack than the whole.
        margins = dict.fromkeys(scopes, part_margin) | {"bad days": margin}
        checks += [compare(scope, mask, "rmse", "live", margins[scope]) for scope, mask in scopes.items()]
        checks += _lacking(losses, areas)
    return checks


def judge(checks: list[Check]) -> tuple[bool, str]:
    """Whether the candidate passes, and why."""
    failed = [str(check) for check in checks if check.result == "failed"]
    if failed:
        return False, f"failed {len(failed)} of {len(checks)} checks: {'; '.join(failed)}"
    overall = {check.rival: check for check in checks if (check.scope, check.measure) == ("overall", "rmse")}
    if overall["persistence"].result == "untested":
        return False, "too few measured days in the held-out weeks to test it; import more history"
    scored = [
        f"{check.candidate:.3g} against {check.rival_value:.3g} for {rival}"
        for rival, check in overall.items()
        if check.result == "passed"
    ]
    untested = [f"{check.scope} against {check.rival}" for check in checks if check.result == "untested"]
    return True, f"held-out RMSE {', '.join(scored)}" + (f"; untested: {', '.join(untested)}" if untested else "")


def _losses(rows: pd.DataFrame, measured: xr.DataArray, limits: list[float]) -> pd.DataFrame:
    rows = rows[(rows.period == "6h") & held_out(pd.DatetimeIndex(rows["end"]))]
    cases = rows.assign(measured=measured_at(measured, rows["end"], rows.region)).dropna(subset="measured")
    losses = cases[KEYS].assign(rmse=(cases.pm25 - cases.measured) ** 2, rps=ranked_probability(cases, limits))
    return losses.set_index(KEYS)


def _parts(keys: pd.DataFrame, measured: xr.DataArray, geography: Geography) -> dict[str, np.ndarray]:
    days = day_of(pd.DatetimeIndex(keys["end"]))
    grades = grade_index(day_mean_at(measured, pd.Series(days), keys.region), geography.limits["pm25"])
    return {
        **{area: keys.region.isin(regions).to_numpy() for area, regions in geography.areas.items()},
        "bad days": grades >= BAD,
        "winter": to_korean(days - DAY).month.isin(WINTER_MONTHS),
        "recent weeks": days.isin(days.unique().sort_values()[-RECENT_DAYS:]),
    }


def _unsound_share(rows: pd.DataFrame) -> float:
    chances = rows[CHANCES].to_numpy(float)
    sound = np.isfinite(rows.pm25) & (rows.pm25 >= 0) & (rows.q10 <= rows.q90)
    sound &= (chances >= -1e-6).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) < 0.01)
    return float((~sound).sum() / max(len(rows), 1))


def _lacking(losses: pd.DataFrame, areas: Mapping[str, np.ndarray]) -> Iterator[Check]:
    for area, mask in areas.items():
        lacking = losses.loc[mask & losses["live", "rmse"].notna(), ("candidate", "rmse")].isna()
        if len(lacking):
            days = day_of(pd.DatetimeIndex(lacking.index.get_level_values("end"))).nunique()
            yield _judged(area, "lacking share", "live", days, lacking.mean(), None, LACKING)


def _judged(scope: str, measure: str, rival: str, days: int, ours: float, theirs: float | None, limit: float) -> Check:
    shown = None if theirs is None else round(float(theirs), 4)
    result = "passed" if ours <= limit else "failed"
    return Check(scope, measure, rival, days, round(float(ours), 4), shown, round(float(limit), 4), result)
