"""Retrospective fills of the archive's hours, for exports."""

import pandas as pd
import xarray as xr
from sqlite_utils import Database

from forecasters.filling.default import DefaultFiller
from forecasters.filling.filler import CONTEXT, pollutants_of
from forecasters.filling.methods import labelled_fills
from ingest.archive.hours import hour_span, read_hours
from ingest.vocabulary.variables import POLLUTANTS
from ingest.vocabulary.windows import HOUR
from service.jobs.filler import live_filler
from service.settings import Settings


def fill_archive_hours(
    settings: Settings, db: Database, start: pd.Timestamp, end: pd.Timestamp, variables: list[str]
) -> xr.Dataset:
    """Checked hours in `(start, end]` with their gaps filled, and `<pollutant>_method` and `<pollutant>_sd`.

    Until a filler is live, the default's linear estimate serves, which needs no training.
    """
    first, last = hour_span(db) or (start, end)
    around = max(first, start - CONTEXT), min(last, end + CONTEXT)
    context = read_hours(db, *around, variables=[name for name in variables if name in POLLUTANTS])
    filler = live[2] if (live := live_filler(settings)) else DefaultFiller()
    fills = labelled_fills(filler, context, past_only=False, since=start).sel(time=slice(start + HOUR, end))
    hours = read_hours(db, start, end, variables=variables)
    return hours.assign(fills.assign({name: hours[name].fillna(fills[name]) for name in pollutants_of(context)}))
