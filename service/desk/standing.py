"""How the service stands: what it has issued, which models it holds and which maps it has drawn."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ingest.vocabulary.windows import from_korean, latest_issue, now
from registry.errors import RegistryError
from registry.history import Event, standing_after
from registry.store import Registry, kind_of
from service.ledger.issues import Issue, list_issues, read_issue
from service.settings import Settings

MAP_FILE = re.compile(r"(?P<variable>[a-z0-9]+)-(?P<hour>20\d\d(0[1-9]|1[0-2])[0-3]\dT[0-2]\d)\.(png|nc|tif)")
VERSIONS_SHOWN = 10


@dataclass(frozen=True)
class Version:
    """`gate` is the reason for the gate's verdict; `fault` says why a manifest cannot be read."""

    version: str
    kind: str
    live: bool
    held: bool
    models: int | None = None
    data_start: str | None = None
    data_end: str | None = None
    passed: bool | None = None
    gate: str | None = None
    fault: str | None = None


def overdue(settings: Settings, issue: Issue | None) -> pd.Timestamp | None:
    """The issue time that should have superseded the newest issue by now."""
    due = latest_issue(now() - settings.forecast.late_after)
    return due if issue is None or issue.issued < due else None


def issue_in_force(settings: Settings, at: pd.Timestamp) -> Issue | None:
    heads = list_issues(settings, end=at, limit=1)
    return None if heads.empty else read_issue(settings, heads["issued"].iloc[0])


def newest_versions(settings: Settings) -> tuple[list[Version], list[Event]]:
    """Each kind's live version and its newest few, and every event; both newest first."""
    registry = Registry(settings.models_path)
    names, events = registry.versions()[::-1], registry.history()
    versions = []
    for kind in sorted({kind_of(name) for name in names}, key=lambda kind: (kind != "forecast", kind)):
        standing = standing_after(event for event in events if event.kind == kind)
        for number, name in enumerate(name for name in names if kind_of(name) == kind):
            live = name == standing.live
            if live or number < VERSIONS_SHOWN:
                versions.append(Version(name, kind, live, live and bool(standing.hold), **_facts(registry, name)))
    return versions, events[::-1]


def drawn_maps(settings: Settings) -> dict[str, list[str]]:
    """The Korean hours of each variable's maps as their names spell them, oldest first."""
    hours: dict[str, list[str]] = {}
    for name in sorted(path.name for path in (settings.products_path / "maps").glob("*.png")):
        if found := MAP_FILE.fullmatch(name):
            hours.setdefault(found["variable"], []).append(found["hour"])
    return hours


def map_time(hour: str) -> pd.Timestamp:
    return from_korean(pd.Timestamp(hour))


def _facts(registry: Registry, version: str) -> dict[str, Any]:
    try:
        manifest = registry.manifest(version)
    except RegistryError as error:
        return {"fault": str(error)}
    data, gate = manifest.get("data") or {}, manifest.get("gate") or {}
    return {
        "models": manifest.get("models"),
        "data_start": data.get("start"),
        "data_end": data.get("end"),
        "passed": gate.get("passed"),
        "gate": gate.get("reason"),
    }
