"""Quality control and the filler, as the settings and the registry choose them."""

import pandas as pd
import xarray as xr

from forecasters.filling.filler import Filler
from ingest.quality.checks import Block, flag_hours
from ingest.vocabulary.windows import day_span
from service.settings import Settings
from service.settings.filling import BlockedStation


def flag(settings: Settings, hours: xr.Dataset) -> xr.Dataset:
    blocks = [_block(entry) for entry in settings.quality.blocked]
    return flag_hours(hours, blocks=blocks, spike_ratio=settings.quality.spike_ratio)


def _block(entry: BlockedStation) -> Block:
    start = day_span(entry.first_day)[0] if entry.first_day else pd.Timestamp.min
    end = day_span(entry.last_day)[1] if entry.last_day else pd.Timestamp.max
    return Block(entry.station, entry.variables, start, end)


def live_filler(settings: Settings) -> tuple[str, pd.Timestamp, Filler] | None:
    """The live version, the last hour that it learned from, and the filler itself."""
    return None
