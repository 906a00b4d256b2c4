"""Opening the archive, and the one way in."""

from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from sqlite_utils import Database

from ingest.archive.batches import Batch, Rank
from ingest.archive.database import PATIENCE_SECONDS, open_database, writing
from ingest.archive.hours import store_readings
from ingest.archive.official import store_official
from ingest.archive.regional import store_regional
from ingest.archive.runs import store_runs
from ingest.archive.stations import store_stations
from ingest.vocabulary.regions import Geography

MIGRATIONS = Path(__file__).with_name("migrations")


def open_archive(
    path: Path, *, create: bool = True, patience: float = PATIENCE_SECONDS
) -> AbstractContextManager[Database]:
    return open_database(path, MIGRATIONS, create=create, patience=patience)


def store(db: Database, batches: Iterable[Batch], geography: Geography) -> Counter[str]:
    """Store all the batches or none. Counts `rows`, and values that are `new, corrected, unchanged, outranked`."""
    tallies: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    with writing(db):
        for batch in batches:
            if len(batch.rows):
                mentioned = batch.table == "stations" and batch.rank is Rank.PROVISIONAL
                tallies[mentioned] += _store_batch(db, batch, geography) + Counter(rows=len(batch.rows))
    # Stations that are only mentioned beside observations are no rows of the file.
    return tallies[False] or tallies[True]


def _store_batch(db: Database, batch: Batch, geography: Geography) -> Counter[str]:
    match batch.table:
        case "stations":
            return store_stations(db, batch.rows, batch.rank, geography)
        case "observations":
            return store_readings(db, batch.rows, batch.rank)
        case "regional":
            return store_regional(db, batch.rows)
        case "nwp":
            return store_runs(db, batch.rows)
        case "official":
            return store_official(db, batch.rows)
