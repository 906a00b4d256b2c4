"""The registry as tables, and its versions carried in and out."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ingest.vocabulary.errors import DustcastError
from registry import Registry
from registry.errors import RegistryError
from registry.exchange import read_export
from registry.history import Event
from registry.store import kind_of
from registry.version import Manifest
from service.jobs.versions import registry_of
from service.settings import Settings

LISTED = ["version", "kind", "live", "held", "models", "created", "data_end", "gate", "simulated"]


def list_versions(settings: Settings, kind: str | None = None) -> pd.DataFrame:
    registry = registry_of(settings)
    versions = registry.versions(kind)
    standings = {each: registry.standing(each) for each in set(map(kind_of, versions))}
    rows = []
    for version in versions:
        standing = standings[kind_of(version)]
        live = version == standing.live
        row = {"version": version, "kind": kind_of(version), "live": live, "held": live and bool(standing.hold)}
        rows.append(row | _summary(registry, version))
    table = pd.DataFrame(rows, columns=LISTED).astype({"models": "Int64", "created": "datetime64[us]"})
    return table if table.simulated.any() else table.drop(columns="simulated")


def list_events(settings: Settings, kind: str | None = None) -> pd.DataFrame:
    return pd.DataFrame(registry_of(settings).history(kind), columns=Event._fields).astype({"time": "datetime64[us]"})


def live_at(settings: Settings, time: pd.Timestamp, kind: str | None = None) -> pd.DataFrame:
    """For each kind, the event that put in place what was live at a time."""
    events = list_events(settings, kind)
    switches = events[events.action.isin(["promote", "rollback"]) & (events.time <= time)]
    return switches.drop_duplicates("kind", keep="last")


def check_versions(settings: Settings, version: str | None = None) -> pd.DataFrame:
    """Every file of every version against its checksum, and whether what is live is there at all."""
    registry = registry_of(settings)
    live = [registry.live(kind) for kind in {event.kind for event in registry.history()}]
    versions = [version] if version else list(dict.fromkeys([*registry.versions(), *filter(None, live)]))
    faults = [registry.fault(each) for each in versions]
    return pd.DataFrame({"version": versions, "sound": [not fault for fault in faults], "fault": faults})


def flatten(manifest: Manifest, prefix: str = "") -> Iterator[tuple[str, str]]:
    """A manifest's values under dotted names, less the gate's checks, which are a table of their own."""
    for key, value in manifest.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        elif f"{prefix}{key}" != "gate.checks":
            plain = isinstance(value, str) and value.isprintable()
            yield f"{prefix}{key}", textwrap.fill(value if plain else json.dumps(value, ensure_ascii=False), 80)


def networks(settings: Settings, version: str, model: str | None = None) -> pd.DataFrame:
    """The networks of a forecast version, or the one named AREA/HOUR/LEAD."""
    from forecasters.regional.forecaster import load_forecaster

    stored = registry_of(settings).load(version)
    if stored.manifest["kind"] != "forecast":
        raise DustcastError(f"{version} is not a set of forecast models; leave out --model and --models.")
    table = load_forecaster(stored.arrays, stored.texts).models
    names = [f"{row.area}/{row.issue_hour:02}/{row.lead}" for row in table.itertuples()]
    table = table.assign(model=names).set_index("model").reset_index()
    if model is None:
        return table
    chosen = table[table.model.str.replace("/0", "/") == model.replace("/0", "/")]
    if chosen.empty:
        raise DustcastError(f"{version} has no model {model!r}; name one like {names[0]}, as --models lists them.")
    return chosen


def differences(settings: Settings, first: str, second: str) -> pd.DataFrame:
    """The facts in which two versions differ."""
    registry = registry_of(settings)
    ours, theirs = (dict(flatten(registry.manifest(version))) for version in (first, second))
    rows = [(key, ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)]
    return pd.DataFrame(rows, columns=["fact", "first", "second"])


def import_version(settings: Settings, path: Path) -> str:
    files, manifest = read_export(path)
    if manifest.get("simulated") and not settings.simulated:
        raise DustcastError(f"{path} learned from simulated data, which stays out of a real home; train one here.")
    return registry_of(settings).add(files, "import", f"from {path.name}")


def gate_of(manifest: Manifest) -> Manifest:
    gate = manifest.get("gate")
    return gate if isinstance(gate, dict) else {}


def _summary(registry: Registry, version: str) -> dict[str, Any]:
    try:
        manifest = registry.manifest(version)
    except RegistryError:
        return {"gate": "damaged"}
    models, data = manifest.get("models"), manifest.get("data")
    return {
        "models": models if isinstance(models, int) and 0 <= models < 2**31 else None,
        "created": pd.to_datetime(manifest["created"], utc=True).tz_localize(None),
        "data_end": data.get("end") if isinstance(data, dict) else None,
        "gate": "passed" if gate_of(manifest).get("passed") else "failed",
        "simulated": bool(manifest.get("simulated")),
    }
