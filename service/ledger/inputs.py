"""An issue's inputs, kept bit for bit. They are cut into days and runs, which successive issues share."""

import hashlib
import json
import sqlite3
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from forecasters.regional.history import History
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import day_of, format_time, to_seconds
from service.ledger.database import open_ledger
from service.settings import Settings

FORMAT = 1
SERIES = ("measured", "inputs", "hours", "upwind")
NAMES = ("model", "region")
TIMES = ("available", "start", "time")


@dataclass(frozen=True)
class Piece:
    stamp: int
    content: bytes

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()[:16]


@dataclass(frozen=True)
class Inputs:
    layout: dict[str, Any]
    pieces: dict[str, list[Piece]]

    @property
    def first_stamp(self) -> int | None:
        return min((piece.stamp for pieces in self.pieces.values() for piece in pieces), default=None)

    def fingerprint(self, conditions: dict[str, Any]) -> str:
        digests = b"".join(piece.digest for pieces in self.pieces.values() for piece in pieces)
        return hashlib.sha256(json.dumps([conditions, self.layout]).encode() + digests).hexdigest()[:32]


def cut_up(history: History) -> Inputs:
    parts = {name: _cut_series(getattr(history, name)) for name in SERIES} | {"runs": _cut_runs(history.runs)}
    return Inputs({name: part[0] for name, part in parts.items()}, {name: part[1] for name, part in parts.items()})


def keep_inputs(connection: sqlite3.Connection, inputs: Inputs, conditions: dict[str, Any]) -> bytes:
    """Store the pieces that are new, and return the index that puts the inputs together again."""
    ids = {name: [_keep_piece(connection, piece) for piece in pieces] for name, pieces in inputs.pieces.items()}
    index = {"format": FORMAT, "conditions": conditions, "layout": inputs.layout, "pieces": ids}
    return zlib.compress(json.dumps(index).encode())


def read_inputs(settings: Settings, issued: pd.Timestamp, revision: int) -> tuple[History, dict[str, Any]]:
    """What an issue saw, and the conditions that it was made under."""
    with open_ledger(settings, create=False) as ledger:
        query = "SELECT inputs FROM issue_contents WHERE issued = ? AND revision = ?"
        (stored,) = ledger.execute(query, [to_seconds(issued), revision]).fetchone()
        try:
            index = json.loads(zlib.decompress(stored))
            content = {name: _joined(ledger.conn, ids) for name, ids in index["pieces"].items()}
            series = {name: _join_series(index["layout"][name], content[name]) for name in SERIES}
            return History(**series, runs=_join_runs(index["layout"]["runs"], content["runs"])), index["conditions"]
        except (zlib.error, ValueError) as error:
            fault = f"The stored inputs of {format_time(issued)} are damaged ({error})"
            raise DustcastError(f"{fault}; restore a backup to audit that issue.") from error


def _keep_piece(connection: sqlite3.Connection, piece: Piece) -> int:
    key = (piece.stamp, piece.digest)
    found = connection.execute("SELECT id FROM input_pieces WHERE stamp = ? AND digest = ?", key).fetchone()
    insert = "INSERT INTO input_pieces VALUES (NULL, ?, ?, ?) RETURNING id"
    return int((found or connection.execute(insert, (*key, zlib.compress(piece.content, 1))).fetchone())[0])


def _joined(connection: sqlite3.Connection, ids: list[int]) -> bytearray:
    query = "SELECT content FROM json_each(?) AS wanted JOIN input_pieces AS held ON held.id = value ORDER BY key"
    found = [zlib.decompress(content) for (content,) in connection.execute(query, [json.dumps(ids)])]
    if len(found) < len(ids):
        raise ValueError("some are missing")
    return bytearray().join(found)


def _cut(records: np.ndarray, stamps: np.ndarray) -> list[Piece]:
    distinct, firsts = np.unique(stamps, return_index=True)
    parts = np.split(records, firsts[1:])
    return [Piece(stamp, part.tobytes()) for stamp, part in zip(distinct.tolist(), parts, strict=False)]


def _cut_series(series: xr.Dataset | xr.DataArray) -> tuple[dict[str, Any], list[Piece]]:
    arrays = dict(series.data_vars) if isinstance(series, xr.Dataset) else {None: series}
    site = "station" if "station" in series.coords else "region"
    layout = {"variables": list(arrays), "site": site, "sites": series[site].to_numpy().tolist()}
    times = pd.DatetimeIndex(series.indexes["time"])
    records = np.empty(len(times), _series_record(layout))
    records["time"] = times.to_numpy()
    for place, array in enumerate(arrays.values()):
        records["values"][:, place] = array.variable.transpose("time", site).to_numpy()
    return layout, _cut(records, to_seconds(day_of(times)))


def _series_record(layout: dict[str, Any]) -> np.dtype:
    return np.dtype([("time", "<M8[s]"), ("values", "<f4", (len(layout["variables"]), len(layout["sites"])))])


def _join_series(layout: dict[str, Any], content: bytearray) -> Any:
    records, site = np.frombuffer(content, _series_record(layout)), layout["site"]
    arrays = {name: (("time", site), records["values"][:, n].copy()) for n, name in enumerate(layout["variables"])}
    series = xr.Dataset(arrays, {"time": records["time"].copy(), site: np.array(layout["sites"], object)})
    return series[None] if None in arrays else series


def _cut_runs(runs: pd.DataFrame) -> tuple[dict[str, Any], list[Piece]]:
    runs = runs.sort_values("available", kind="stable")
    codes = {name: pd.factorize(runs[name], sort=True) for name in NAMES}
    layout = {name: codes[name][1].tolist() for name in NAMES}
    layout["variables"] = [name for name in runs if name not in (*NAMES, *TIMES)]
    records = np.empty(len(runs), _run_record(layout))
    for name in (*NAMES, *TIMES):
        records[name] = codes[name][0] if name in NAMES else runs[name].to_numpy()
    records["values"] = runs[layout["variables"]].to_numpy()
    return layout, _cut(records, to_seconds(runs.available))


def _run_record(layout: dict[str, Any]) -> np.dtype:
    keys = [(name, "<i2" if name in NAMES else "<M8[s]") for name in (*NAMES, *TIMES)]
    return np.dtype([*keys, ("values", "<f4", (len(layout["variables"]),))])


def _join_runs(layout: dict[str, Any], content: bytearray) -> pd.DataFrame:
    records = np.frombuffer(content, _run_record(layout))
    keys = {name: pd.array(layout[name], dtype="str").take(records[name].astype(int)) for name in NAMES}
    values = pd.DataFrame(records["values"].copy(), columns=layout["variables"])
    return pd.concat([pd.DataFrame(keys | {name: records[name].copy() for name in TIMES}), values], axis=1)
