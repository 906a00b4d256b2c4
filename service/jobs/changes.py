"""An operator's word that a weather or chemistry model changed."""

from ingest.archive.runs import list_runs
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import day_span
from service.ledger.changes import declare_change, withdraw_change
from service.settings import Settings


def change_model(settings: Settings, model: str, day: str, why: str, *, withdraw: bool = False) -> None:
    changed = day_span(day)[0]
    if withdraw:
        if not withdraw_change(settings, model, changed):
            raise DustcastError(f"No change of {model} was declared for {day}; `dustcast model-change` lists them.")
        return
    with open_archive(settings.archive_path, create=False) as archive:
        known = sorted(set(list_runs(archive).model))
    if model not in known:
        remedy = f"use one of {', '.join(known)}" if known else "import or ingest its runs first"
        raise DustcastError(f"The archive has no run of {model!r}; {remedy}.")
    declare_change(settings, model, changed, why)
