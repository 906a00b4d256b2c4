"""Load what the regional forecasters learn from and forecast with."""

import pandas as pd

from forecasters.regional.history import History
from ingest.archive.database import snapshot
from ingest.archive.hours import read_hours
from ingest.archive.regional import read_regional
from ingest.archive.runs import read_runs
from ingest.archive.stations import read_stations
from ingest.archive.store import open_archive
from ingest.vocabulary.windows import HOUR
from service.settings import Settings


def load_history(settings: Settings, start: pd.Timestamp, end: pd.Timestamp) -> History:
    """Observations stamped, and runs available, in `(start, end]`."""
    regions = list(settings.geography.regions)
    with open_archive(settings.archive_path, create=False) as db, snapshot(db):
        abroad = list(read_stations(db).query("network == 'upwind'").index)
        upwind = read_hours(db, start, end, variables=["pm25"], stations=abroad)["pm25"]
        return History(
            measured=read_regional(db, start, end, regions, variables=["pm25"])["pm25"],
            inputs=read_regional(db, start, end, regions, series="input"),
            hours=read_regional(db, start, end, regions, variables=["pm25", "pm10"], period=HOUR, series="input"),
            upwind=upwind.reset_coords(drop=True),
            runs=read_runs(db, start, end),
        )
