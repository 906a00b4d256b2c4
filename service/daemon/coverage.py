"""How complete each region's recent station hours are."""

import pandas as pd
from sqlite_utils import Database

from ingest.archive.hours import read_hours
from ingest.vocabulary.windows import DAY, to_seconds

# A station that has been silent for longer has closed, and is not filled either.
ACTIVE = 90 * DAY


def read_coverage(archive: Database, variable: str, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """By region, the `missing` and `filled` shares of its urban stations' hours in `(start, end]`."""
    active = archive.execute("SELECT station FROM stations WHERE last_hour > ?", [to_seconds(end - ACTIVE)])
    hours = read_hours(archive, start, end, variables=[variable], stations=[row[0] for row in active], view="filled")
    filled = hours[f"{variable}_method"].values > 0
    missing = filled | pd.isna(hours[variable].values)
    shares = pd.DataFrame({"missing": missing.mean(axis=0), "filled": filled.mean(axis=0)}, hours["region"].values)
    return shares[(hours["network"].values == "urban") & (shares.index != "")].groupby(level=0).mean()
