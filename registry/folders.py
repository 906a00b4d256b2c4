"""Folders that appear and vanish whole, under one writer at a time."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".draft-"


@contextmanager
def locked(parent: Path) -> Iterator[None]:
    """Be the only writer in `parent`, and clear away the drafts of writers that were killed."""
    parent.mkdir(parents=True, exist_ok=True)
    with _opened(parent) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for draft in parent.glob(f"{DRAFT}*"):
            shutil.rmtree(draft, ignore_errors=True)
        yield


@contextmanager
def drafting(parent: Path, name: str) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, which is gone afterwards unless it was renamed."""
    draft = parent / f"{DRAFT}{name}"
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def settle(draft: Path, target: Path) -> None:
    """Put a finished file or folder in its place, so that it survives a power cut."""
    for path in [*draft.glob("*"), draft]:
        _flush(path)
    draft.replace(target)
    _flush(target.parent)


def discard(folder: Path) -> None:
    with drafting(folder.parent, f"discarded-{folder.name}") as draft:
        folder.rename(draft / folder.name)


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
