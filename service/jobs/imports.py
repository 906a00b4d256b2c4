"""Import files into the archive, each whole or not at all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ingest.archive.stations import read_stations
from ingest.archive.store import open_archive, store
from ingest.readers import NeedsStationsError, Options, read_file, together
from ingest.vocabulary.errors import DustcastError
from service.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """What became of one file, or of the files of one gridded run."""

    paths: Sequence[Path]
    tally: Counter[str] = field(default_factory=Counter)
    refusal: DustcastError | None = None


def import_file(settings: Settings, path: Path | Sequence[Path], **choices: Any) -> Counter[str]:
    """`choices` are fields of the readers' `Options`. Call `refresh` when the last file is in."""
    options = reading_options(settings, **choices)
    with open_archive(settings.archive_path) as db:
        return store(db, read_file(path, options), settings.geography)


def import_files(settings: Settings, paths: Iterable[Path], **choices: Any) -> Iterator[Outcome]:
    """Import files in any order. A refused file stops no other, and one that needs the stations goes last."""
    waiting = []
    for group in together(paths, reading_options(settings, **choices)):
        outcome = _attempt(settings, group, choices)
        if isinstance(outcome.refusal, NeedsStationsError):
            waiting.append(group)
        else:
            yield outcome
    yield from (_attempt(settings, group, choices) for group in waiting)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The named files, and those in the named folders except what systems and spreadsheets hide there."""
    files = []
    for path in paths:
        if not path.exists():
            raise DustcastError(f"{path} does not exist; check the name.")
        found = [file for file in sorted(path.rglob("*")) if _visible(file, path)] if path.is_dir() else [path]
        if not found:
            raise DustcastError(f"{path} holds no files; name a file, or a folder that has some.")
        files += found
    return list(dict.fromkeys(files))


def reading_options(settings: Settings, **choices: Any) -> Options:
    with open_archive(settings.archive_path, create=False) as db:
        return Options(settings.geography, read_stations(db), simulated=settings.simulated, **choices)


def _visible(file: Path, folder: Path) -> bool:
    hidden = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
    return file.is_file() and not any(part.startswith(hidden) for part in file.relative_to(folder).parts)


def _attempt(settings: Settings, group: Sequence[Path], choices: dict[str, Any]) -> Outcome:
    try:
        return Outcome(group, import_file(settings, group, **choices))
    except DustcastError as refusal:
        return Outcome(group, refusal=refusal)
