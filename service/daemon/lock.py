"""One daemon to a home. The kernel drops the lock when its holder dies, so none is ever stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ingest.vocabulary.errors import DustcastError

LOCK_FILE = "daemon.lock"


@contextmanager
def holding_home(home: Path) -> Iterator[None]:
    home.mkdir(parents=True, exist_ok=True)
    with (home / LOCK_FILE).open("a") as file:
        if not _take(file, fcntl.LOCK_EX):
            # `is_served` holds the lock for an instant.
            time.sleep(0.2)
            if not _take(file, fcntl.LOCK_EX):
                raise DustcastError(f"A daemon or a restore already runs in {home}; stop it, or choose another --home.")
        yield


def is_served(home: Path) -> bool:
    if not (home / LOCK_FILE).exists():
        return False
    with (home / LOCK_FILE).open() as file:
        return not _take(file, fcntl.LOCK_SH)


def _take(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
