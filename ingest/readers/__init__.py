"""Files as batches for the archive, recognised by their content."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ingest.archive.batches import Batch
from ingest.readers.layouts import read_tables
from ingest.readers.options import Limits, NeedsStationsError, Options

__all__ = ["Limits", "NeedsStationsError", "Options", "read_file", "together"]


def together(paths: Iterable[Path], *, whole_run: bool = False) -> list[list[Path]]:
    """Each table by itself, and then the files of each gridded run, which needs the stations that tables bring."""
    return [[path] for path in paths]


def read_file(path: Path | Sequence[Path], options: Options) -> Iterator[Batch]:
    """One file, or one group from `together`. A fault may come after the last batch, so store them as one."""
    for one in [path] if isinstance(path, Path) else path:
        yield from read_tables(one, options)
