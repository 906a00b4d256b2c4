"""Open-Meteo: the newest runs of GFS and CAMS, and past runs of GFS."""

from functools import partial

import pandas as pd

from ingest.feeds import open_meteo
from ingest.feeds.open_meteo import CAMS, GFS, Model, Run
from service.feeds.visit import Feed, Provider, Quota, Step, Visit

# Back-fill leaves this much of each minute's calls to whatever else shares the address.
PACE = 0.8


def _places(visit: Visit) -> open_meteo.Places:
    regions = {key: (region.latitude, region.longitude) for key, region in visit.settings.geography.regions.items()}
    return visit.settings.feeds.upwind_points | regions


def _newest_run(visit: Visit, model: Model, url: str) -> pd.Timestamp | None:
    """A reply does not say which run it holds, so it is kept only if the same run is the newest before and after."""
    run = open_meteo.settled_run(visit.client, url, model, visit.now)
    if run is None or run.start in visit.held_runs():
        return run and run.start
    batch = open_meteo.fetch_run(visit.client, url, model, run, _places(visit), pinned=False)
    if open_meteo.settled_run(visit.client, url, model, visit.now) != run:
        return None
    visit.keep(batch)
    return run.start


def _weather(visit: Visit) -> pd.Timestamp | None:
    return _newest_run(visit, GFS, visit.settings.open_meteo.weather_url)


def _air_quality(visit: Visit) -> pd.Timestamp | None:
    return _newest_run(visit, CAMS, visit.settings.open_meteo.air_quality_url)


def _missed_runs(visit: Visit, start: pd.Timestamp, end: pd.Timestamp) -> list[Step]:
    section = visit.settings.open_meteo
    starts = visit.missing_runs(start, end, section.delay)
    return [partial(_past_run, visit, start) for start in starts if start.date() >= section.first_run]


def _past_run(visit: Visit, start: pd.Timestamp) -> None:
    section, places = visit.settings.open_meteo, _places(visit)
    visit.client.wait(60 * GFS.cost(places) / (PACE * section.calls_per_minute))
    run = Run(start, start + section.delay)
    visit.keep(open_meteo.fetch_run(visit.client, section.past_runs_url, GFS, run, places, pinned=True))


PROVIDER = Provider(
    "open_meteo",
    "Open-Meteo",
    [
        Feed(GFS.name, _weather, lambda settings: settings.open_meteo.stale_after, plan=_missed_runs),
        Feed(CAMS.name, _air_quality, lambda settings: settings.open_meteo.cams_stale_after),
    ],
    Quota(pd.Timedelta(0), hourly_reserve=100),
    keyless=True,
)
