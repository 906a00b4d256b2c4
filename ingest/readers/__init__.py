"""Files as batches for the archive, recognised by their content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ingest.archive.batches import Batch
from ingest.readers.errors import BadFileError
from ingest.readers.layouts import read_tables
from ingest.readers.options import Limits, Options

__all__ = ["Limits", "Options", "is_grid", "read_file", "together"]

GRID_MARKS = (b"GRIB", b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def read_file(path: Path | Sequence[Path], options: Options) -> Iterator[Batch]:
    """One file, or one group from `together`. A fault may come after the last batch, so store them as one."""
    paths = [path] if isinstance(path, Path) else path
    if is_grid(paths[0]):
        from ingest.readers.grids.runs import read_runs

        return read_runs(paths, options)
    return read_tables(paths[0], options)


def together(paths: Iterable[Path], *, whole_run: bool = False) -> list[list[Path]]:
    """Each table by itself, and then the files of each gridded run, which needs the stations that tables bring.

    With `whole_run`, a model's files are one run whatever start each of them gives.
    """
    tables = []
    runs: dict[object, list[Path]] = defaultdict(list)
    for path in paths:
        if is_grid(path):
            runs[_run_key(path, whole_run)].append(path)
        else:
            tables.append([path])
    return [*tables, *runs.values()]


def _run_key(path: Path, whole_run: bool) -> object:
    from ingest.readers.grids.runs import run_of

    # A file that cannot say which run it belongs to says why when it is read.
    with suppress(BadFileError):
        model, start = run_of(path)
        return model if whole_run else (model, start or path)
    return path


def is_grid(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in GRID_MARKS
    return False
