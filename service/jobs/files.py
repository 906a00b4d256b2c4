"""The settings as the readers take them."""

from collections.abc import Callable

import pandas as pd

from ingest.readers import Limits, Options
from service.settings import Settings


def reader_options(
    settings: Settings,
    stations: pd.DataFrame,
    *,
    model: str | None = None,
    available: pd.Timestamp | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Options:
    return Options(
        settings.geography,
        stations,
        Limits(settings.files.max_megabytes, settings.files.max_workbook_megabytes),
        simulated=settings.simulated,
        model=model,
        available=available,
        delay=settings.files.run_delay,
        model_delays=settings.files.model_delays,
        progress=progress or Options.progress,
    )
