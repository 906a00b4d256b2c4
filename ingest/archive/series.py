"""Regular series, stored a week to a row.

A row per hour costs a Python object per value, which caps reading and writing near half a million hours a second.
A week of records goes between SQLite and NumPy as one piece.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlite_utils import Database

from ingest.vocabulary.windows import HOUR, WEEK, WINDOW, from_seconds, to_seconds, window_of

LZ4 = pa.Codec("lz4_raw")


@dataclass(frozen=True)
class Layer:
    """A kind of series. Its record is part of the archive's format."""

    name: str
    period: pd.Timedelta
    record: np.dtype

    @property
    def slots(self) -> int:
        return WEEK // self.period

    def stamps(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DatetimeIndex:
        """The stamps in `(start, end]`."""
        first = start.floor(HOUR) + HOUR
        return pd.date_range(window_of(first) if self.period == WINDOW else first, end, freq=self.period, unit="s")

    def locate(self, times: object) -> tuple[np.ndarray, np.ndarray]:
        """The week of each stamp, and its slot in that week."""
        return np.divmod(to_seconds(times) // int(self.period.total_seconds()), self.slots)

    def blank(self, *shape: int) -> np.ndarray:
        """Records that hold nothing: NaN values and zero codes."""
        empty = tuple(np.nan if self.record[field].kind == "f" else 0 for field in self.record.names or ())
        pattern = np.array([empty], self.record).tobytes()
        return np.frombuffer(bytearray(pattern) * int(np.prod(shape)), self.record).reshape(shape)


_MEANS = np.dtype([("measured", "<f4"), ("measured_count", "<u2"), ("input", "<f4"), ("input_count", "<u2")])
READINGS = Layer("readings", HOUR, np.dtype([("value", "<f4"), ("rank", "u1"), ("doubted", "?"), ("flag", "u1")]))
FILLS = Layer("fills", HOUR, np.dtype([("value", "<f4"), ("sd", "<f4"), ("method", "u1")]))
HOUR_MEANS = Layer("hour_means", HOUR, _MEANS)
WINDOW_MEANS = Layer("window_means", WINDOW, _MEANS)
IMPORTED_MEANS = Layer("imported_means", WINDOW, np.dtype([("value", "<f4")]))


def pack(records: np.ndarray) -> bytes:
    return bytes(LZ4.compress(records.tobytes(), asbytes=True))


def unpack(blocks: Iterable[tuple[bytes, int]], record: np.dtype) -> np.ndarray:
    """Join blocks, each given with its number of records."""
    pieces = [LZ4.decompress(block, count * record.itemsize, asbytes=True) for block, count in blocks]
    return np.frombuffer(b"".join(pieces), record)


def read_cells(db: Database, layer: Layer, variable: str, stamps: pd.DatetimeIndex, sites: Sequence[str]) -> np.ndarray:
    """The records of consecutive stamps, by (time, site)."""
    if stamps.empty:
        return layer.blank(0, len(sites))
    (first, last), (skip, _) = layer.locate(stamps[[0, -1]])
    weeks = np.arange(first, last + 1)
    week, site, rows = _load(db, layer, variable, weeks, sites)
    cells = layer.blank(len(sites), len(weeks), layer.slots)
    _raw(cells)[site, week] = _raw(rows)
    return cells.reshape(len(sites), len(weeks) * layer.slots)[:, skip : skip + len(stamps)].T


def write_cells(
    db: Database, layer: Layer, variable: str, stamps: pd.DatetimeIndex, sites: Sequence[str], **fields: np.ndarray
) -> None:
    """Set some fields of the records of consecutive stamps, from arrays by (time, site)."""
    if stamps.empty:
        return
    (first, last), (skip, _) = layer.locate(stamps[[0, -1]])
    weeks = np.arange(first, last + 1)
    with _editing(db, layer, variable, weeks, sites, np.arange(len(sites) * len(weeks))) as rows:
        cells = rows.reshape(len(sites), len(weeks) * layer.slots)[:, skip : skip + len(stamps)]
        for field, values in fields.items():
            cells[field] = values.T


class Scattered:
    """The cells that a table's rows name, in any order."""

    def __init__(self, layer: Layer, times: pd.Series, sites: pd.Series) -> None:
        week, self._slots = layer.locate(times)
        week_codes, self._weeks = pd.factorize(week)
        site_codes, names = pd.factorize(sites)
        self._rows, self._keys = pd.factorize(site_codes.astype(np.int64) * len(self._weeks) + week_codes)
        self._layer, self._sites = layer, names.tolist()

    @contextmanager
    def editing(self, db: Database, variable: str, chosen: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the record of each chosen row, and store what the caller makes of it."""
        row, slot = self._rows[chosen], self._slots[chosen]
        used = np.bincount(row, minlength=len(self._keys)) > 0
        positions = (used.cumsum() - 1)[row] * self._layer.slots + slot
        with _editing(db, self._layer, variable, self._weeks, self._sites, self._keys[used]) as rows:
            cells = rows.ravel().take(positions)
            yield cells
            rows.ravel().put(positions, cells)


def held_variables(
    db: Database, layer: Layer, variables: Iterable[str], start: pd.Timestamp, end: pd.Timestamp
) -> list[str]:
    """Those variables that have anything in the weeks that the span touches."""
    weeks = layer.locate([start, end])[0].tolist()
    query = "SELECT 1 FROM series WHERE layer = ? AND variable = ? AND week BETWEEN ? AND ? LIMIT 1"
    return [name for name in variables if db.execute(query, [layer.name, name, *weeks]).fetchone()]


def held_sites(
    db: Database, layer: Layer, variables: Iterable[str], start: pd.Timestamp, end: pd.Timestamp
) -> list[str]:
    """The sites that have any of the variables in the weeks that the span touches."""
    weeks = layer.locate([start, end])[0].tolist()
    query = "SELECT DISTINCT site FROM series WHERE layer = ? AND variable = ? AND week BETWEEN ? AND ?"
    return sorted({site for name in variables for (site,) in db.execute(query, [layer.name, name, *weeks])})


def held_weeks(db: Database, layer: Layer, variables: Iterable[str]) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """A span of whole weeks that covers all that the layer has of the variables."""
    query = "SELECT {}(week) FROM series WHERE layer = ? AND variable = ?"
    ends = [
        db.execute(query.format(end), [layer.name, name]).fetchone()[0] for name in variables for end in ("min", "max")
    ]
    weeks = [week for week in ends if week is not None]
    return (from_seconds(0) + min(weeks) * WEEK - HOUR, from_seconds(0) + (max(weeks) + 1) * WEEK) if weeks else None


def _raw(rows: np.ndarray) -> np.ndarray:
    """Bytes copy and compare far faster than records, and NaN equals NaN."""
    return rows.view(np.uint8)


def _load(
    db: Database, layer: Layer, variable: str, weeks: np.ndarray, sites: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stored rows among these weeks and sites, with the position of each in `weeks` and in `sites`."""
    found = db.execute(
        "SELECT weeks.key, sites.key, cells FROM json_each(?) AS weeks CROSS JOIN json_each(?) AS sites "
        "CROSS JOIN series ON layer = ? AND variable = ? AND week = weeks.value AND site = sites.value",
        [json.dumps(weeks.tolist()), json.dumps(list(sites)), layer.name, variable],
    ).fetchall()
    week, site, blocks = zip(*found, strict=True) if found else ((), (), ())
    slots = layer.slots
    rows = unpack(((block, slots) for block in blocks), layer.record).reshape(-1, slots)
    return np.array(week, np.int64), np.array(site, np.int64), rows


@contextmanager
def _editing(
    db: Database, layer: Layer, variable: str, weeks: np.ndarray, sites: Sequence[str], keys: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield one row per key (site position x number of weeks + week position), and store those that change."""
    week, site, stored = _load(db, layer, variable, weeks, sites)
    where = pd.Index(keys).get_indexer(site * len(weeks) + week)
    rows = layer.blank(len(keys), layer.slots)
    _raw(rows)[where[where >= 0]] = _raw(stored)[where >= 0]
    before = _raw(rows).copy()
    yield rows
    changed = np.flatnonzero((_raw(rows) != before).any(axis=1))
    site, week = np.divmod(keys[changed], len(weeks))
    names = np.array(sites, dtype=object)[site]
    db.conn.executemany(
        "INSERT OR REPLACE INTO series VALUES (?, ?, ?, ?, ?)",
        (
            (layer.name, variable, number, name, pack(rows[row]))
            for number, name, row in sorted(zip(weeks[week].tolist(), names, changed.tolist(), strict=True))
        ),
    )
