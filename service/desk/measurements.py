"""What the desk reads from the archive."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.archive.database import snapshot
from ingest.archive.hours import hour_span, read_hours
from ingest.archive.regional import Series, read_regional
from ingest.archive.stations import UNKNOWN_NETWORK, read_stations
from ingest.archive.store import open_archive
from ingest.vocabulary.windows import DAY, HOUR, WINDOW
from service.guidance.advisories import THRESHOLDS
from service.guidance.provinces import HourlyMeans, Province, assess
from service.settings import Settings

# An advisory lasts until the air clears, so the hours that began it may lie days back.
ADVISORY_LOOKBACK = 7 * DAY

HOUR_STATES = ("measured", "flagged", "filled", "missing")


@dataclass(frozen=True)
class StationDay:
    """The last 24 hours of the archive. `states` (station, hour) holds positions in `HOUR_STATES`."""

    end: pd.Timestamp | None
    stations: pd.DataFrame
    states: NDArray[np.intp]


def regional_pm25(
    settings: Settings,
    start: pd.Timestamp,
    end: pd.Timestamp,
    period: pd.Timedelta = WINDOW,
    series: Series = "measured",
) -> pd.DataFrame:
    """Times down, regions across."""
    with open_archive(settings.archive_path, create=False) as db:
        regions = settings.geography.regions
        return read_regional(db, start, end, regions, variables=["pm25"], period=period, series=series)[
            "pm25"
        ].to_pandas()


def measured_days(settings: Settings, start: pd.Timestamp, end: pd.Timestamp) -> dict[pd.Timestamp, dict[str, float]]:
    """Daily means between two midnights, by the day's start and region. A day needs all four of its windows."""
    windows = regional_pm25(settings, start, end)
    means = windows.to_numpy(float).reshape(-1, DAY // WINDOW, windows.shape[1]).mean(axis=1)
    regions = list(windows.columns)
    return {start + day * DAY: dict(zip(regions, row, strict=True)) for day, row in enumerate(means.tolist())}


def guidance_at(settings: Settings, rows: pd.DataFrame | None, at: pd.Timestamp) -> list[Province]:
    """From the hours measured up to `at`, and the forecast rows then in force."""
    end = at.floor(HOUR)
    span = end - ADVISORY_LOOKBACK, end, settings.geography.regions
    with open_archive(settings.archive_path, create=False) as db, snapshot(db):
        means = read_regional(db, *span, variables=THRESHOLDS, period=HOUR)
        counts = read_regional(db, *span, variables=["pm25"], period=HOUR, series="measured_count")
    values = {variable: means[variable].to_numpy().astype(float) for variable in THRESHOLDS}
    return assess(HourlyMeans(means.indexes["time"], values, counts["pm25"].to_numpy()), rows, settings.geography, at)


def newest_hour(settings: Settings) -> pd.Timestamp | None:
    with open_archive(settings.archive_path, create=False) as db:
        span = hour_span(db)
    return span and span[1]


def station_day(settings: Settings, regions: Sequence[str] = ()) -> StationDay:
    """A weather station is judged by its temperature, and every other by its PM2.5."""
    end = newest_hour(settings)
    span = (end or pd.Timestamp(0)) - DAY, end or pd.Timestamp(0)
    with open_archive(settings.archive_path, create=False) as db, snapshot(db):
        stations = read_stations(db).fillna({"network": UNKNOWN_NETWORK, "name": "", "region": ""})
        stations = stations[stations["region"].isin(regions)] if regions else stations
        chosen = list(stations.index)
        raw = read_hours(db, *span, variables=["pm25", "temperature"], stations=chosen, view="raw")
        fills = read_hours(db, *span, variables=["pm25"], stations=chosen, view="filled")["pm25_method"].to_numpy()
    weather = (stations["network"] == "weather").to_numpy()
    values, flags = (np.where(weather, raw[f"temperature{part}"], raw[f"pm25{part}"]) for part in ("", "_flag"))
    states = np.select([~np.isnan(values) & (flags == 0), flags > 0, fills > 0], [0, 1, 2], 3).T
    counts = {f"{state}_hours": (states == code).sum(axis=1) for code, state in enumerate(HOUR_STATES)}
    return StationDay(end, stations.assign(**counts).reset_index(), states)
