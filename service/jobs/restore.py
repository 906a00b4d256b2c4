"""Unpacking a backup. Nothing in the home is touched until all of the backup has been checked."""

import json
import logging
import os
import shutil
import zipfile
import zlib
from pathlib import Path
from tempfile import mkdtemp

from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import from_seconds, now, to_korean
from registry.folders import DRAFT, drafting
from service.daemon.lock import holding_home
from service.jobs.backup import FORMAT, MANIFEST
from service.ledger.database import open_ledger
from service.products.folders import remove_before
from service.settings import REGIONS_FILE, SETTINGS_FILE, SIMULATED_MARK, Settings, load_settings

log = logging.getLogger(__name__)

UNFINISHED_MARK = "RESTORING"


def restore(home: Path, path: Path, *, replace: bool = False) -> None:
    with _opened(path) as backup, holding_home(home):
        present = [entry for entry in _contents(home) if entry.exists()]
        if present and not replace and not (home / UNFINISHED_MARK).exists():
            raise DustcastError(f"{home} already holds data; choose an empty --home, or add --replace.")
        shutil.rmtree(home / f"{DRAFT}restore", ignore_errors=True)
        with drafting(home, "restore") as draft:
            _unpack(backup, path, draft)
            (home / UNFINISHED_MARK).touch()
            os.sync()
            _move_aside(home)
            for entry in _contents(draft):
                if entry.exists():
                    entry.rename(home / entry.name)
            if (home / SETTINGS_FILE).exists():
                log.info("Kept the present %s. The backup's own is in the ZIP file.", SETTINGS_FILE)
            else:
                (draft / SETTINGS_FILE).rename(home / SETTINGS_FILE)
            os.sync()
            (home / UNFINISHED_MARK).unlink()
    log.info("Restored %s into %s. A backup holds no keys: check them with `dustcast doctor`.", path, home)


def refuse_half_restored(home: Path) -> None:
    if (home / UNFINISHED_MARK).exists():
        raise DustcastError(f"A restore into {home} did not finish; run `dustcast restore` again.")


def _contents(home: Path) -> list[Path]:
    """What a restore replaces. The mark of simulated data comes first, so that the data never arrives without it."""
    places = Settings.model_construct(home=home)
    databases = [
        Path(f"{path}{end}") for path in (places.archive_path, places.ledger_path) for end in ("", "-wal", "-shm")
    ]
    return [home / SIMULATED_MARK, home / REGIONS_FILE, *databases, places.models_path, places.products_path]


def _opened(path: Path) -> zipfile.ZipFile:
    try:
        backup = zipfile.ZipFile(path)
        backup.getinfo(SETTINGS_FILE)
        found = int(json.loads(backup.read(MANIFEST))["format"])
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, RuntimeError):
        raise DustcastError(f"{path} is not a whole Dustcast backup; name a file from `dustcast backup`.") from None
    if found > FORMAT:
        raise DustcastError(f"{path} has format {found}, and this release reads up to {FORMAT}; upgrade Dustcast.")
    return backup


def _unpack(backup: zipfile.ZipFile, path: Path, draft: Path) -> None:
    size = sum(member.file_size for member in backup.infolist())
    if size > shutil.disk_usage(draft).free:
        raise DustcastError(f"{path} unpacks to {size / 1e9:.1f} GB, more than is free in {draft.parent}; make room.")
    try:
        backup.extractall(draft)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DustcastError(f"{path} is damaged ({error}); restore another backup.") from error
    # Opening refuses the databases and settings of a newer release.
    settings = load_settings(draft)
    with open_ledger(settings, create=False), open_archive(settings.archive_path, create=False):
        # A ZIP file holds no links, and tidying the products brings back the one to the newest issue.
        remove_before(settings, from_seconds(0))


def _move_aside(home: Path) -> None:
    if present := [entry for entry in _contents(home) if entry.exists()]:
        aside = Path(mkdtemp(prefix=f"replaced-{to_korean(now()):%Y%m%dT%H%M}-", dir=home))
        for entry in reversed(present):
            entry.rename(aside / entry.name)
        log.info("The earlier data is now in %s. Delete it when you no longer need it.", aside)
