"""How every kind of model enters the registry and is fetched from it."""

import logging
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import distributions
from typing import Any

from registry import Registry
from registry.errors import RegistryError
from registry.version import Manifest, Stored
from service.ledger.issues import needed_versions
from service.settings import Settings

log = logging.getLogger(__name__)

LIBRARIES = {"dustcast", "numpy", "pandas", "xarray", "scipy", "scikit-learn", "lightgbm", "tensorflow", "safetensors"}


@dataclass(frozen=True)
class Verdict:
    """A gate's decision. Its checks are the rows of a table: plain values under the same names."""

    passed: bool
    reason: str
    checks: Sequence[Mapping[str, Any]] = ()


def registry_of(settings: Settings) -> Registry:
    return Registry(settings.models_path)


def submit(
    settings: Settings,
    kind: str,
    arrays: Mapping[str, Any],
    texts: Mapping[str, str],
    manifest: Manifest,
    verdict: Verdict,
) -> str:
    """Register a version. It goes live if it passed and no rollback holds.

    The manifest is plain JSON, and by convention has `models` (a count), `data` (`start`, `end`, `fingerprint`),
    `settings`, `seed` and `scores`.
    """
    registry = registry_of(settings)
    facts = {**manifest, "libraries": _libraries(), "simulated": settings.simulated}
    # Figures from simulated data say nothing about skill, so they are labelled where kept and never announced.
    told = " (simulated data)" if settings.simulated else f": {verdict.reason}"
    if settings.simulated:
        verdict = replace(verdict, reason=f"{verdict.reason} (simulated data)")
    version = registry.register(kind, arrays, texts, facts, gate=asdict(verdict))
    if registry.decide(version, passed=verdict.passed, why=verdict.reason):
        log.info("%s is live%s", version, told)
    elif verdict.passed:
        log.warning("%s passed, but a rollback holds until `dustcast registry release --kind %s`.", version, kind)
    else:
        log.warning("%s is registered but not live%s", version, told)
    return version


def load_live(settings: Settings, kind: str) -> Stored | None:
    """The live version or, when that is damaged, the last good one."""
    registry, faults = registry_of(settings), list[str]()
    stored = next(sound_versions(registry, kind, faults), None)
    for fault in faults:
        log.error("%s", fault)
    return stored


def sound_versions(registry: Registry, kind: str, faults: list[str]) -> Iterator[Stored]:
    """The live version, then those that were live before it. What is damaged is described in `faults` instead."""
    try:
        line = registry.standing(kind).line
    except (RegistryError, OSError) as error:
        faults.append(str(error))
        return
    for version in line:
        try:
            yield registry.load(version)
        except RegistryError as error:
            faults.append(str(error))


def prune(settings: Settings, keep: int | None = None, *, dry_run: bool = False) -> list[str]:
    """Delete the old versions that nothing needs."""
    registry, needed = registry_of(settings), needed_versions(settings)
    keep = settings.registry.keep if keep is None else keep
    if dry_run:
        return registry.prunable(keep=keep, needed=needed)
    return registry.prune(keep=keep, needed=needed, why=f"not among the newest {keep}")


def _libraries() -> dict[str, str]:
    installed = {each.name: each.version for each in distributions() if each.name.split("_")[0] in LIBRARIES}
    return {"python": platform.python_version(), **installed}
