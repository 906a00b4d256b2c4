"""Bring flags, fills and regional means up to date with the readings."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr
from sqlite_utils import Database

from forecasters.filling.filler import CONTEXT, Filler, pollutants_of
from forecasters.filling.idw import IdwFiller
from ingest.archive.database import PATIENCE_SECONDS, DatabaseBusy, writing
from ingest.archive.hours import PROVIDER, hour_span, note_filler, read_fills, read_hours, write_fills, write_flags
from ingest.archive.means import Averager
from ingest.archive.regional import write_means
from ingest.archive.series import READINGS, held_sites, held_variables
from ingest.archive.stale import adopt_rules, flagged_under, mark_fresh, stale_hours
from ingest.archive.stations import read_placements
from ingest.archive.store import open_archive
from ingest.quality import checks
from ingest.vocabulary.variables import FILL_METHODS, POLLUTANTS, WEATHER
from ingest.vocabulary.windows import DAY, HOUR, WINDOW, window_of
from service.jobs.filler import flag, live_filler
from service.settings import Settings

# One transaction's worth of hours: it bounds the memory, and how long the write lock is held.
LONGEST_STEP = 180 * DAY

LiveFiller = tuple[str, pd.Timestamp, Filler] | None
Stations = list[str] | None


def refresh(
    settings: Settings,
    *,
    since: pd.Timestamp | None = None,
    until: pd.Timestamp | None = None,
    patience: float = PATIENCE_SECONDS,
    progress: Callable[[float, float], None] | None = None,
) -> None:
    """Work through the stale hours in `(since, until]`, by default all up to the newest reading.

    An issue passes its cutoff as `until`, so that hours in which the whole network was silent are filled too.
    With nothing stale, this takes no lock.
    """
    with open_archive(settings.archive_path, create=False, patience=patience) as db:
        if (held := hour_span(db)) is None:
            return
        if flagged_under(db) != (rules := settings.quality.model_dump_json()):
            with writing(db):
                adopt_rules(db, rules, *held)
        span = since or held[0], until or held[1]
        total = len(stale_hours(db, *span))
        filler = live_filler(settings) if total else None
        while len(stale := stale_hours(db, *span)):
            if progress:
                progress(total - len(stale), total)
            with writing(db):
                _refresh_span(settings, db, *_first_step(stale), filler)


def refresh_if_free(
    settings: Settings, *, since: pd.Timestamp | None = None, until: pd.Timestamp | None = None
) -> None:
    """For readers of the means, which never wait: whoever holds the lock refreshes when it has finished."""
    with suppress(DatabaseBusy):
        refresh(settings, since=since, until=until, patience=0)


def _first_step(stale: pd.DatetimeIndex) -> tuple[pd.Timestamp, pd.Timestamp]:
    unbroken = stale[stale - stale[0] == np.arange(len(stale)) * HOUR]
    return stale[0] - HOUR, min(unbroken[-1], window_of(stale[0]) + LONGEST_STEP)


def _refresh_span(settings: Settings, db: Database, start: pd.Timestamp, end: pd.Timestamp, filler: LiveFiller) -> None:
    pollutants, weather = (held_variables(db, READINGS, names, start - CONTEXT, end) for names in (POLLUTANTS, WEATHER))
    windows = window_of(start + HOUR) - WINDOW, window_of(end)
    # Few stations measure the weather, so its arrays leave the others out.
    measuring = held_sites(db, READINGS, weather, *windows)
    if measuring:
        _flag_readings(settings, db, weather, measuring, start, end)
        _average(settings, db, weather, measuring, *windows)
    if pollutants:
        _flag_readings(settings, db, pollutants, None, start, end)
        _fill_gaps(db, pollutants, start, end, filler)
        _average(settings, db, pollutants, None, *windows)
    mark_fresh(db, start, end)


def _flag_readings(
    settings: Settings, db: Database, variables: list[str], stations: Stations, start: pd.Timestamp, end: pd.Timestamp
) -> None:
    raw = read_hours(db, start - checks.CONTEXT, end, variables=variables, stations=stations, view="raw")
    for name in variables:
        raw[name].values[raw[f"{name}_flag"].values == PROVIDER] = np.nan
    flags = flag(settings, raw[variables])
    changed = [name for name in variables if (flags[name].values != raw[f"{name}_flag"].values).any()]
    if changed:
        write_flags(db, flags[changed].sel(time=slice(start + HOUR, None)))


def _fill_gaps(db: Database, variables: list[str], start: pd.Timestamp, end: pd.Timestamp, live: LiveFiller) -> None:
    """A learned filler serves only the hours after its training, so no fill knows its own future."""
    handover = end if live is None else min(max(live[1], start), end)
    if start < handover:
        for name in variables:
            _store_fills(db, read_hours(db, start - CONTEXT, handover, variables=[name]), start, IdwFiller())
    if live is not None and handover < end:
        version, _, filler = live
        _store_fills(db, read_hours(db, handover - CONTEXT, end, variables=variables), handover, filler)
        note_filler(db, READINGS.stamps(handover, end), version)


def _store_fills(db: Database, hours: xr.Dataset, start: pd.Timestamp, filler: Filler) -> None:
    """Inverse distance never replaces what a learned filler made in its day."""
    fills = filler.fill(hours, past_only=True, since=start).sel(time=slice(start + HOUR, None))
    for name in pollutants_of(hours):
        value, spread = fills[name].values, fills[f"{name}_sd"].values
        method = np.uint8(FILL_METHODS.index(filler.method)) * ~np.isnan(value)
        if isinstance(filler, IdwFiller):
            held = read_fills(db, name, fills)
            keep = (held["method"] > FILL_METHODS.index("idw")) & np.isnan(hours[name].values[-len(value) :])
            value[keep], spread[keep], method[keep] = (held[field][keep] for field in ("value", "sd", "method"))
        write_fills(db, name, fills, value=value, sd=spread, method=method)


def _average(
    settings: Settings, db: Database, variables: list[str], stations: Stations, start: pd.Timestamp, end: pd.Timestamp
) -> None:
    hours = read_hours(db, start, end, variables=variables, stations=stations, view="filled")
    averager = Averager(hours, read_placements(db), settings.geography)
    for name in variables:
        measured = inputs = averager.hourly(name, hours[name].values)
        if (methods := hours.get(f"{name}_method")) is not None:
            measured = averager.hourly(name, np.where(methods.values > 0, np.nan, hours[name].values))
        write_means(db, name, hours.indexes["time"], list(settings.geography.regions), measured=measured, inputs=inputs)
