"""Two registered versions, side by side on the gate's weeks."""

import pandas as pd

from forecasters.regional.forecaster import load_forecaster
from ingest.archive.regional import regional_span
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from registry.store import kind_of
from service.jobs.gate import examine
from service.jobs.train import training_history
from service.jobs.versions import registry_of
from service.settings import Settings


def compare_versions(settings: Settings, first: str, second: str) -> pd.DataFrame:
    """Empty for kinds other than forecast, and in a home without measurements."""
    if kind_of(first) != kind_of(second):
        raise DustcastError(f"{first} and {second} are different kinds of model; name two of one kind.")
    with open_archive(settings.archive_path, create=False) as archive:
        span = regional_span(archive, settings.geography.regions)
    if kind_of(first) != "forecast" or span is None:
        return pd.DataFrame()
    ours, theirs = (load_forecaster(*registry_of(settings).load(version)[:2]) for version in (first, second))
    verdict = examine(settings, training_history(settings, span[1]), ours, theirs)
    rows = [
        (check["scope"], check["measure"], check["days"], check["candidate"], check["rival_value"])
        for check in verdict.checks
        if check["rival"] == "live" and check["measure"] in ("rmse", "rps")
    ]
    return pd.DataFrame(rows, columns=["scope", "measure", "days", "first", "second"])
