"""Station hours: the readings, their flags, and the fills that stand beside them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from sqlite_utils import Database

from ingest.archive.batches import Rank, compare
from ingest.archive.series import FILLS, READINGS, Scattered, read_cells, write_cells
from ingest.archive.stale import mark_stale
from ingest.archive.stations import note_readings, read_stations
from ingest.vocabulary.variables import FLAGS, OBSERVED, POLLUTANTS
from ingest.vocabulary.windows import HOUR, from_seconds, to_seconds

View = Literal["raw", "checked", "filled"]
PROVIDER = FLAGS.index("provider")
DIMENSIONS = ("time", "station")


def hour_span(db: Database) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """The span `(start, end]` of all readings."""
    first, last = db.execute("SELECT min(first_hour), max(last_hour) FROM stations").fetchone()
    return None if first is None else (from_seconds(first) - HOUR, from_seconds(last))


def read_hours(
    db: Database,
    start: pd.Timestamp,
    end: pd.Timestamp,
    *,
    variables: Iterable[str] = OBSERVED,
    stations: Sequence[str] | None = None,
    view: View = "checked",
) -> xr.Dataset:
    """Hours in `(start, end]` by (time, station).

    `raw` has every reading and `<variable>_flag`. `checked` leaves flagged readings out. `filled` adds the past-only
    fills of the pollutants to that, with `<variable>_method` and `<variable>_sd`.
    """
    listed = read_stations(db)
    listed = listed if stations is None else listed.reindex(list(stations))
    stamps, sites = READINGS.stamps(start, end), list(listed.index)
    arrays = {}
    for name in variables:
        cells = read_cells(db, READINGS, name, stamps, sites)
        values, flags = (np.array(cells[field], order="C") for field in ("value", "flag"))
        flags[cells["doubted"]] = PROVIDER
        arrays[name] = values
        if view == "raw":
            arrays[f"{name}_flag"] = flags
            continue
        values[flags > 0] = np.nan
        if view == "filled" and name in POLLUTANTS:
            fills, gaps = read_cells(db, FILLS, name, stamps, sites), np.isnan(values)
            np.copyto(values, fills["value"], where=gaps)
            arrays[f"{name}_method"] = np.where(gaps, fills["method"], 0)
            arrays[f"{name}_sd"] = np.where(gaps, fills["sd"], np.nan)
    places = {name: ("station", listed[name].to_numpy(float)) for name in ("latitude", "longitude")}
    labels = {name: ("station", listed[name].fillna("").to_numpy(object)) for name in ("network", "region")}
    coordinates = {"time": stamps, "station": np.array(sites, dtype=object), **places, **labels}
    return xr.Dataset({name: (DIMENSIONS, array) for name, array in arrays.items()}, coordinates)


def flagged_variables(
    db: Database, start: pd.Timestamp, end: pd.Timestamp, variables: Iterable[str], stations: Sequence[str]
) -> list[str]:
    """Those variables that have a flagged reading in `(start, end]`."""
    cells = ((name, read_cells(db, READINGS, name, READINGS.stamps(start, end), stations)) for name in variables)
    return [name for name, readings in cells if readings["flag"].any() or readings["doubted"].any()]


def store_readings(db: Database, rows: pd.DataFrame, rank: Rank) -> Counter[str]:
    """An empty cell never erases a reading, and a reading never replaces one of a higher rank."""
    tally: Counter[str] = Counter()
    scattered = Scattered(READINGS, rows["time"], rows["station"])
    touched = np.zeros(len(rows), dtype=bool)
    for name in rows.columns.intersection(OBSERVED):
        values = rows[name].to_numpy(np.float32, na_value=np.nan)
        given = np.flatnonzero(~np.isnan(values))
        doubted = rows.get(f"{name}_doubted", pd.Series(False, rows.index)).to_numpy(bool, na_value=False)[given]
        with scattered.editing(db, name, given) as cells:
            allowed = cells["rank"] <= rank
            tally += compare(cells["value"], values[given], allowed)
            differs = allowed & ((cells["value"] != values[given]) | (cells["doubted"] != doubted))
            np.copyto(cells["value"], values[given], where=differs)
            np.copyto(cells["doubted"], doubted, where=differs)
            np.copyto(cells["flag"], 0, where=differs)
            np.copyto(cells["rank"], np.uint8(rank), where=allowed)
        touched[given[differs]] = True
    if touched.any():
        changed = rows.loc[touched, ["station", "time"]]
        note_readings(db, changed)
        mark_stale(db, changed["time"].min(), changed["time"].max())
    return tally


def write_flags(db: Database, flags: xr.Dataset) -> None:
    stamps, sites = flags.indexes["time"], list(flags["station"].values)
    for name, codes in flags.items():
        write_cells(db, READINGS, str(name), stamps, sites, flag=codes.transpose(*DIMENSIONS).values)


def read_fills(db: Database, name: str, like: xr.Dataset) -> np.ndarray:
    """The stored fill records at the hours and stations of `like`."""
    return read_cells(db, FILLS, name, like.indexes["time"], list(like["station"].values))


def write_fills(db: Database, name: str, like: xr.Dataset, **fields: np.ndarray) -> None:
    write_cells(db, FILLS, name, like.indexes["time"], list(like["station"].values), **fields)


def note_filler(db: Database, stamps: pd.DatetimeIndex, version: str) -> None:
    marks = ((hour, version) for hour in to_seconds(stamps).tolist())
    db.conn.executemany("INSERT OR REPLACE INTO filled_by VALUES (?, ?)", marks)


def filler_versions(db: Database, start: pd.Timestamp, end: pd.Timestamp) -> list[str]:
    """The learned fillers behind the hours in `(start, end]`, oldest first."""
    query = "SELECT version FROM filled_by WHERE hour > ? AND hour <= ? GROUP BY version ORDER BY max(hour)"
    return [version for (version,) in db.execute(query, [to_seconds(start), to_seconds(end)])]
