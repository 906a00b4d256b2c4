"""Whole issues: one beside the issue before it, and many beside what was measured."""

from typing import Any

import pandas as pd

from ingest.vocabulary.grades import BAD, GRADES, grade_name
from ingest.vocabulary.windows import DAY, HOUR, day_of, now
from service.desk.measurements import guidance_at, measured_days
from service.ledger.issues import MARKS, Issue, issued_rows, list_issues
from service.products.outlook import Day, Row, days_of, records
from service.settings import Settings

ISSUES_A_PAGE = 20


def issue_view(settings: Settings, issue: Issue, *, newest: bool) -> dict[str, Any]:
    """The newest issue is read against the clock for as long as it reaches ahead; any other, as it stood."""
    days = days_of(issue.rows)
    current = newest and bool(days) and issue.issued <= now() < days[-1].start + DAY
    at = now() if current else issue.issued
    days = [day for day in days if day.start + DAY > at]
    earlier = issued_rows(settings, issue.issued - DAY - HOUR, issue.issued - HOUR)
    previous = None if earlier.empty else earlier["issued"].max()
    before = {day.start: day.rows for day in days_of(earlier[earlier["issued"] == previous])}
    provinces = guidance_at(settings, issue.rows, at)
    windows: dict[str, dict[pd.Timestamp, Row]] = {}
    for row in records(issue.rows[issue.rows["period"] == "6h"]):
        windows.setdefault(row["region"], {})[row["start"]] = row
    outcomes = measured_days(settings, days[0].start, days[-1].start + DAY) if days else {}
    return {
        "current": current,
        "at": at,
        "days": days,
        "windows": windows,
        "window_starts": sorted({start for starts in windows.values() for start in starts}),
        "previous": previous,
        "before": before,
        "changes": [(day, changes) for day in days if (changes := _changes(day, before.get(day.start, {})))],
        "outcomes": {start: means for start, means in outcomes.items() if pd.notna(list(means.values())).any()},
        "provinces": provinces,
        "latest": {a.region: a.latest for p in provinces for a in p.advisories if a.variable == "pm25"},
    }


def past_issues(settings: Settings, until: pd.Timestamp | None) -> list[dict[str, Any]]:
    """A page of issues, newest first, each with its forecast for the next day and what was measured then."""
    heads = list_issues(settings, end=until, limit=ISSUES_A_PAGE).drop_duplicates("issued")
    issues: list[Any] = heads.to_dict("records")
    limits = settings.geography.limits["pm25"]
    forecasts: dict[tuple[pd.Timestamp, pd.Timestamp], dict[str, tuple[float, str]]] = {}
    outcomes: dict[pd.Timestamp, dict[str, float]] = {}
    if issues:
        rows = issued_rows(settings, issues[-1]["issued"] - HOUR, issues[0]["issued"])
        days = rows.loc[rows["period"] == "day", ["issued", "start", "region", "pm25", "grade"]]
        for issued, start, region, pm25, grade in days.itertuples(index=False):
            forecasts.setdefault((issued, start), {})[region] = pm25, grade
    for issue in issues:
        tomorrow = day_of(issue["issued"])
        if tomorrow not in outcomes:
            outcomes |= measured_days(settings, tomorrow, tomorrow + DAY)
        forecast, measured = forecasts.get((issue["issued"], tomorrow), {}), outcomes[tomorrow]
        grades = dict(zip(measured, grade_name(list(measured.values()), limits), strict=True))
        pairs = [(grade, grades[region]) for region, (_, grade) in forecast.items() if grades.get(region)]
        issue |= {
            "marks": [mark for mark in MARKS if issue[mark]],
            "forecast": forecast,
            "measured": {region: (measured[region], grade) for region, grade in grades.items() if grade},
            "scored": len(pairs),
            "right": sum(said == seen for said, seen in pairs),
            "missed": sum(GRADES.index(said) < BAD <= GRADES.index(seen) for said, seen in pairs),
        }
    return issues


def _changes(day: Day, before: dict[str, Row]) -> dict[tuple[str, str], list[str]]:
    """The regions that went from one grade to another, the worst new grade first."""
    changes: dict[tuple[str, str], list[str]] = {}
    for grade, rows in day.by_grade.items():
        for row in rows:
            old = before.get(row["region"], row)["grade"]
            if old != grade:
                changes.setdefault((old, grade), []).append(row["region"])
    return changes
