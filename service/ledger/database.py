"""Opening the ledger."""

from contextlib import AbstractContextManager
from pathlib import Path

from sqlite_utils import Database

from ingest.archive.database import open_database
from service.settings import Settings

MIGRATIONS = Path(__file__).with_name("migrations")


def open_ledger(settings: Settings, *, create: bool = True) -> AbstractContextManager[Database]:
    return open_database(settings.ledger_path, MIGRATIONS, create=create, patience=60)
