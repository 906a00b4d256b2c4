"""Train the forecast models, register them as one version and put it before the gate."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from forecasters.regional import training
from forecasters.regional.forecaster import Forecaster
from forecasters.regional.history import History
from ingest.archive.regional import regional_span
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import WINDOW, format_time
from service.jobs.gate import examine
from service.jobs.history import load_history
from service.jobs.refresh import refresh_if_free
from service.jobs.versions import submit
from service.ledger.changes import latest_changes
from service.ledger.inputs import cut_up
from service.settings import Settings


def train(settings: Settings, cycle: pd.Timestamp, progress: Callable[[float, float], None] | None = None) -> str:
    """Learn from what was known at `cycle`. A candidate that the gate rejects is registered too, and is no error."""
    history = training_history(settings, cycle)
    forecaster = train_on(settings, history, cycle, progress=progress)
    facts = _facts(settings, history, forecaster, latest_changes(settings, cycle))
    return submit(settings, "forecast", *forecaster.stored(), facts, examine(settings, history, forecaster))


def train_on(
    settings: Settings,
    history: History,
    until: pd.Timestamp,
    *,
    recipe: str = "default",
    progress: Callable[[float, float], None] | None = None,
) -> Forecaster:
    """Fit the networks as the settings ask, without registering them."""
    return training.train(
        history,
        settings.geography,
        windows=settings.forecast.windows,
        weather_models=settings.forecast.weather_models,
        chemistry_models=settings.forecast.chemistry_models,
        changed=latest_changes(settings, until),
        recipe=recipe,
        seed=settings.training.seed,
        epochs=settings.training.epochs,
        progress=progress,
    )


def training_history(settings: Settings, until: pd.Timestamp) -> History:
    """The years before `until`, or before the archive's PM2.5 ends if that is earlier."""
    refresh_if_free(settings)
    with open_archive(settings.archive_path, create=False) as archive:
        span = regional_span(archive, settings.geography.regions)
    if span is None or span[0] >= until:
        raise DustcastError(
            f"The archive in {settings.home} has no regional PM2.5 before {format_time(until)}; "
            "load a station list and at least 180 days of observations with `dustcast import`."
        )
    end = min(span[1], until)
    return load_history(settings, max(span[0], end - training.TRAINING_SPAN), end)


def _facts(
    settings: Settings, history: History, forecaster: Forecaster, changes: Mapping[str, pd.Timestamp]
) -> dict[str, Any]:
    windows, described = history.measured.indexes["time"], forecaster.describe()
    return {
        "models": len(forecaster.models),
        "data": {
            "start": format_time(windows[0] - WINDOW),
            "end": format_time(windows[-1]),
            "fingerprint": cut_up(history).fingerprint({}),
        },
        "settings": settings.model_dump(mode="json", include={"forecast", "training", "gate"}),
        "seed": settings.training.seed,
        "forecaster": described,
        "caught_up": {model: format_time(changes[model]) for model, done in described["caught_up"].items() if done},
    }
