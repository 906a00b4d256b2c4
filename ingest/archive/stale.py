"""Which hours await flags, fills and means. The marks commit with the readings, so a crash loses none."""

import numpy as np
import pandas as pd
from sqlite_utils import Database

from ingest.vocabulary.windows import CLOSED_AFTER, HOUR, from_seconds, to_seconds


def mark_stale(db: Database, first: pd.Timestamp, last: pd.Timestamp) -> None:
    """Mark the hours from `first` to `last` and the later ones that depend on them, even those still to come."""
    hours = np.arange(to_seconds(first), to_seconds(last + CLOSED_AFTER) + 1, 3600)
    db.conn.executemany("INSERT OR IGNORE INTO stale VALUES (?)", zip(hours.tolist()))


def stale_hours(db: Database, start: pd.Timestamp, end: pd.Timestamp) -> pd.DatetimeIndex:
    found = db.execute("SELECT hour FROM stale WHERE hour > ? AND hour <= ? ORDER BY hour", _seconds(start, end))
    return from_seconds([hour for (hour,) in found])


def mark_fresh(db: Database, start: pd.Timestamp, end: pd.Timestamp) -> None:
    db.execute("DELETE FROM stale WHERE hour > ? AND hour <= ?", _seconds(start, end))


def flagged_under(db: Database) -> str | None:
    """The quality rules that the stored flags follow."""
    return next((rules for (rules,) in db.execute("SELECT rules FROM flagged_under")), None)


def adopt_rules(db: Database, rules: str, start: pd.Timestamp, end: pd.Timestamp) -> None:
    """New quality rules apply to the past too."""
    db.execute("DELETE FROM flagged_under")
    db.execute("INSERT INTO flagged_under VALUES (?)", [rules])
    mark_stale(db, start + HOUR, end)


def _seconds(start: pd.Timestamp, end: pd.Timestamp) -> list[int]:
    return [to_seconds(start), to_seconds(end)]
