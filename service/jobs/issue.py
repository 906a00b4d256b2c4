"""Issue a forecast: gather its inputs, forecast, record and publish."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from forecasters.regional.forecaster import Forecaster
from forecasters.regional.history import LOOKBACK, History, needed
from forecasters.verification.cases import with_rivals
from ingest.archive.database import writing
from ingest.archive.hours import filler_versions
from ingest.archive.store import open_archive
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.grades import grade_name
from ingest.vocabulary.windows import DAY, WINDOW, cutoff, format_time, now, to_korean, to_seconds
from service.jobs.forecasts import BASELINE, Baseline, Made, live_forecasts
from service.jobs.history import load_history
from service.jobs.refresh import refresh_if_free
from service.ledger.changes import latest_changes
from service.ledger.database import open_ledger
from service.ledger.inputs import Inputs, cut_up, keep_inputs
from service.ledger.issues import Issue, insert_issue, list_issues, read_issue
from service.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """Whatever made the forecasts: a version's models, or else the baseline."""

    baseline: Baseline
    models: Made | None
    faults: list[str]
    """Why the versions that came before it could not be used."""

    @property
    def version(self) -> str:
        return self.models.version if self.models else BASELINE


def issue(settings: Settings, cycle: pd.Timestamp, *, made: pd.Timestamp | None = None, replay: bool = False) -> Issue:
    """Record and publish an issue. With unchanged inputs, the revision on record is returned."""
    from service.products.publish import publish

    revisions = _record_all(settings, pd.DatetimeIndex([cycle]), made or now(), replay)
    if not revisions:
        raise DustcastError(
            f"No region has recent PM2.5 or a chemistry run for {format_time(cycle)}; "
            "load data with `dustcast ingest` or `dustcast import`, or choose another time with --at."
        )
    # Earlier revisions too, since a crash may have come between one's record and its files.
    for revision in range(1, revisions[0] + 1):
        recorded = read_issue(settings, cycle, revision)
        assert recorded
        publish(settings, recorded)
    assert recorded
    return recorded


def replay_issues(settings: Settings, issues: pd.DatetimeIndex) -> int:
    """Record many past issues at once, unpublished, explaining only the last day's. Returns how many had data."""
    wanted = issues.difference(pd.DatetimeIndex(list_issues(settings).issued))
    return len(_record_all(settings, wanted, now(), replay=True)) if len(wanted) else 0


def _record_all(settings: Settings, issues: pd.DatetimeIndex, made: pd.Timestamp, replay: bool) -> list[int]:
    try:
        refresh_if_free(settings, since=issues[0] - LOOKBACK, until=cutoff(issues[-1]))
    except Exception:  # Older means still make an issue, which names the inputs that it lacks.
        log.exception("The newest hours could not be checked and filled")
    history = load_history(settings, issues[0] - LOOKBACK, issues[-1])
    source, rows = _forecast(settings, history, issues)
    rows = with_rivals(rows, source.baseline.rivals(history, issues))
    revisions = []
    for issued in pd.DatetimeIndex(rows.issued.unique()):
        seen = needed(history, issued)
        inputs, changes = cut_up(seen), _changes_not_learned(settings, source, issued)
        conditions = _conditions(source, changes)
        draft = _draft(settings, source, seen, rows[rows.issued == issued], made, changes)
        draft = replace(draft, replay=replay, fingerprint=inputs.fingerprint(conditions))
        if source.models and issued > issues[-1] - DAY:
            draft = _explained(draft, source.models.forecaster, seen)
        revisions.append(_record(settings, draft, inputs, conditions))
    return revisions


def _forecast(settings: Settings, history: History, issues: pd.DatetimeIndex) -> tuple[Source, pd.DataFrame]:
    """With the live version; failing that with the last good one; failing that with the baseline."""
    baseline = Baseline(settings.geography, settings.forecast.windows, settings.forecast.chemistry_models)
    faults: list[str] = []
    if made := live_forecasts(settings, history, issues, faults):
        source = Source(replace(baseline, windows=made.forecaster.windows), made, faults)
        if len(made.rows):
            return source, made.rows.assign(version=source.version)
        faults.append(f"{source.version} has no region with recent PM2.5; check the feeds, or train again.")
    return Source(baseline, None, faults), baseline.forecast(history, issues)


def _changes_not_learned(settings: Settings, source: Source, issued: pd.Timestamp) -> list[str]:
    """A sentence for each declared change of a model that the version uses and has not caught up with."""
    if not source.models:
        return []
    facts, caught_up = source.models.forecaster.describe(), source.models.caught_up
    used = {*facts["weather_models"], *facts["chemistry_models"]}
    return [
        f"{model} changed on {to_korean(changed):%Y-%m-%d}, and {source.version} has not caught up with it."
        for model, changed in latest_changes(settings, issued).items()
        if model in used and caught_up.get(model, pd.Timestamp.min) < changed
    ]


def _conditions(source: Source, changes: list[str]) -> dict[str, Any]:
    """What decides an issue, beside its inputs."""
    baseline = source.baseline
    return {
        "version": source.version,
        "windows": baseline.windows,
        "chemistry_models": list(baseline.chemistry_models),
        "limits": baseline.geography.limits,
        "fallback": bool(source.faults),
        "changes": changes,
    }


def _draft(
    settings: Settings, source: Source, seen: History, rows: pd.DataFrame, made: pd.Timestamp, changes: list[str]
) -> Issue:
    issued, forecaster = rows.issued.iloc[0], source.models.forecaster if source.models else None
    hindsight = source.models is not None and source.models.learned_until > cutoff(issued)
    with open_archive(settings.archive_path, create=False) as archive:
        fillers = filler_versions(archive, issued - LOOKBACK, cutoff(issued))
    unserved = set(settings.geography.regions) - set(rows.region)
    reasons = (forecaster or source.baseline).reasons(seen, issued) if unserved else {}
    return Issue(
        issued=issued,
        revision=1,
        made=made,
        version=source.version,
        filler=fillers[-1] if fillers else None,
        fingerprint="",
        simulated=settings.simulated,
        replay=False,
        late=made - issued > settings.forecast.late_after,
        baseline=not forecaster,
        fallback=bool(source.faults),
        degraded=bool((rows.missing_inputs != "").any()),
        model_changed=bool(changes),
        operational=made - issued < WINDOW and not hindsight,
        notes=[*source.faults, *changes, *_caveats(settings, source, rows, hindsight)],
        reasons={region: why for region, why in reasons.items() if region in unserved},
        rows=rows,
        drift=pd.DataFrame({"input": [], "drift": []}),
        explanations=pd.DataFrame(columns=["region", "start", "end", "group", "effect"]),
    )


def _caveats(settings: Settings, source: Source, rows: pd.DataFrame, hindsight: bool) -> Iterator[str]:
    if not source.models and not source.faults:
        yield "No version is live yet; `dustcast train` makes one."
    if hindsight:
        yield f"{source.version} learned from data after this issue's cutoff, so the issue is not scored."
    if source.baseline.windows != settings.forecast.windows:
        yield f"{source.version} has {source.baseline.windows} windows; forecast.windows applies from the next train."
    if (rows.grade != grade_name(rows.pm25, settings.geography.limits["pm25"])).any():
        yield f"{source.version} grades by the limits that it was trained under; new ones apply from the next train."


def _explained(draft: Issue, forecaster: Forecaster, seen: History) -> Issue:
    try:
        return replace(
            draft, drift=forecaster.drift(seen, draft.issued), explanations=forecaster.explain(seen, draft.issued)
        )
    except Exception as error:  # The forecast is made, and matters more than its explanation.
        return replace(draft, notes=[*draft.notes, f"This issue could not be explained: {error!r}."])


def _record(settings: Settings, draft: Issue, inputs: Inputs, conditions: dict[str, Any]) -> int:
    seconds = to_seconds(draft.issued)
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        query = "SELECT revision, fingerprint FROM issues WHERE issued = ? ORDER BY revision DESC"
        last, fingerprint = connection.execute(query, [seconds]).fetchone() or (0, None)
        if fingerprint == draft.fingerprint:
            return int(last)
        counts = not last and (draft.simulated or (draft.operational and not draft.replay))
        final = replace(draft, revision=last + 1, operational=counts, rows=draft.rows.assign(revision=last + 1))
        insert_issue(connection, final, inputs.first_stamp or seconds, keep_inputs(connection, inputs, conditions))
    return final.revision
