"""Load what the regional forecasters learn from and forecast with."""

import pandas as pd

from forecasters.regional.history import History
from ingest.archive.database import snapshot
from ingest.archive.hours import read_hours
from ingest.archive.regional import read_regional, regional_span
from ingest.archive.runs import read_runs
from ingest.archive.stations import read_stations
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import HOUR
from service.settings import Settings


def load_history(settings: Settings, start: pd.Timestamp | None, end: pd.Timestamp | None) -> History:
    """Observations stamped, and runs available, in `(start, end]`. An open end is where the archive's PM2.5 ends."""
    regions = list(settings.geography.regions)
    with open_archive(settings.archive_path, create=False) as db, snapshot(db):
        if start is None or end is None:
            held = regional_span(db, regions)
            if held is None:
                raise DustcastError(
                    f"The archive in {settings.home} has no regional PM2.5; "
                    "load a station list and at least 180 days of observations with `dustcast import`."
                )
            start, end = start or held[0], end or held[1]
        abroad = list(read_stations(db).query("network == 'upwind'").index)
        upwind = read_hours(db, start, end, variables=["pm25"], stations=abroad)["pm25"]
        return History(
            measured=read_regional(db, start, end, regions, variables=["pm25"])["pm25"],
            inputs=read_regional(db, start, end, regions, series="input"),
            hours=read_regional(db, start, end, regions, variables=["pm25", "pm10"], period=HOUR, series="input"),
            upwind=upwind.reset_coords(drop=True),
            runs=read_runs(db, start, end),
        )
