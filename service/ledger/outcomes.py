"""What was measured after the issues, and how they scored."""

import pandas as pd

from ingest.archive.database import writing
from ingest.vocabulary.windows import from_seconds, to_seconds
from service.ledger.database import open_ledger
from service.ledger.frames import from_blobs, to_blob
from service.ledger.issues import span_seconds
from service.settings import Settings

ROLLING_DAYS = (30, 90, 365)


def read_outcomes(
    settings: Settings, start: pd.Timestamp | None = None, end: pd.Timestamp | None = None
) -> pd.DataFrame:
    """`end, region, measured`: the PM2.5 of the windows that end in the span."""
    with open_ledger(settings, create=False) as ledger:
        query = "SELECT time, region, pm25 FROM outcomes WHERE time > ? AND time <= ?"
        found = ledger.execute(query, span_seconds(start, end)).fetchall()
    outcomes = pd.DataFrame(found, columns=["end", "region", "measured"]).astype({"region": str, "measured": float})
    return outcomes.assign(end=from_seconds(outcomes["end"]))


def rolling_skill(settings: Settings, days: int = ROLLING_DAYS[0]) -> pd.DataFrame:
    """Scores over the last `days`, one of `ROLLING_DAYS`, by `region` (or "all") and `horizon`. Empty at first."""
    with open_ledger(settings, create=False) as ledger:
        return from_blobs(blob for (blob,) in ledger.execute("SELECT scores FROM rolling_skill WHERE days = ?", [days]))


def store_outcomes(
    settings: Settings, since: pd.Timestamp, outcomes: pd.DataFrame, skill: dict[int, pd.DataFrame]
) -> None:
    """Replace the outcomes after `since`, and the rolling skill that follows from them."""
    rows = zip(to_seconds(outcomes["end"]).tolist(), outcomes.region, outcomes.measured.tolist(), strict=True)
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute("DELETE FROM outcomes WHERE time > ?", [to_seconds(since)])
        connection.executemany("INSERT INTO outcomes VALUES (?, ?, ?)", rows)
        connection.execute("DELETE FROM rolling_skill")
        connection.executemany("INSERT INTO rolling_skill VALUES (?, ?)", [(n, to_blob(skill[n])) for n in skill])
