"""Quality control and the filler as the settings and the registry choose them, and the filler's retraining."""

import hashlib
import logging

import numpy as np
import pandas as pd
import xarray as xr

from forecasters.filling.default import DefaultFiller, train_default
from forecasters.filling.evaluation import Trial, score_cases
from forecasters.filling.filler import Filler, source_stations
from forecasters.filling.idw import IdwFiller
from forecasters.holdout import held_out
from ingest.archive.hours import hour_span, read_hours
from ingest.archive.series import READINGS, held_variables
from ingest.archive.store import open_archive
from ingest.quality.checks import Block, flag_hours
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.variables import POLLUTANTS
from ingest.vocabulary.windows import DAY, HOUR, day_span, format_time, parse_time
from service.jobs.versions import Verdict, load_live, submit
from service.settings import Settings
from service.settings.filling import BlockedStation

log = logging.getLogger(__name__)

KIND = "filler"
SEED = 0
# Two trainings on the same data differ by less than this share.
TOLERANCE = 0.02
# A pollutant with fewer hidden readings cannot decide a gate.
FEWEST_CASES = 100


def flag(settings: Settings, hours: xr.Dataset) -> xr.Dataset:
    blocks = [_block(entry) for entry in settings.quality.blocked]
    return flag_hours(hours, blocks=blocks, spike_ratio=settings.quality.spike_ratio)


def _block(entry: BlockedStation) -> Block:
    start = day_span(entry.first_day)[0] if entry.first_day else pd.Timestamp.min
    end = day_span(entry.last_day)[1] if entry.last_day else pd.Timestamp.max
    return Block(entry.station, entry.variables, start, end)


def live_filler(settings: Settings) -> tuple[str, pd.Timestamp, Filler] | None:
    """The live version, the last hour that it learned from, and the filler itself."""
    if (stored := load_live(settings, KIND)) is None:
        return None
    try:
        return (
            stored.version,
            parse_time(stored.manifest["data"]["end"]),
            DefaultFiller.load(stored.arrays, stored.texts),
        )
    except DustcastError as error:
        # An issue is worth more than a better fill.
        log.error("%s: %s Until then, gaps are filled by inverse distance.", stored.version, error)
        return None


def train_filler(settings: Settings, cycle: pd.Timestamp) -> str:
    """Learn from the hours up to `cycle`. A candidate that the gate rejects is registered too, and is no error."""
    hours = _training_hours(settings, cycle)
    times = hours.indexes["time"]
    candidate = train_default(hours, [True, False], usable=~held_out(times), seed=SEED)
    rivals: dict[str, Filler] = {"idw": IdwFiller()}
    if live := live_filler(settings):
        rivals[live[0]] = live[2]
    digest = hashlib.sha256(b"".join(hours[name].values.tobytes() for name in hours)).hexdigest()
    manifest = {
        "models": len(candidate.networks),
        "data": {"start": format_time(times[0] - HOUR), "end": format_time(times[-1]), "fingerprint": digest[:16]},
        "settings": settings.model_dump(mode="json", include={"filler", "quality"}),
        "seed": SEED,
        "stations": hours.sizes["station"],
        "variables": list(hours),
    }
    return submit(settings, KIND, *candidate.stored(), manifest, examine_filler(hours, candidate, rivals))


def _training_hours(settings: Settings, until: pd.Timestamp) -> xr.Dataset:
    # The refresh asks this module for flags and the live filler.
    from service.jobs.refresh import refresh_if_free

    refresh_if_free(settings)
    with open_archive(settings.archive_path, create=False) as archive:
        first, last = hour_span(archive) or (until, until)
        end = min(last, until).floor(HOUR)
        start = min(max(first, end - settings.filler.training_days * DAY), end)
        hours = read_hours(archive, start, end, variables=held_variables(archive, READINGS, POLLUTANTS, start, end))
    if not len(stations := source_stations(hours)):
        raise DustcastError(
            f"The archive in {settings.home} has no station hours of a pollutant in the "
            f"{settings.filler.training_days} days before {format_time(end)}; load some with `dustcast import`."
        )
    return hours.isel(station=stations)


def examine_filler(hours: xr.Dataset, candidate: Filler, rivals: dict[str, Filler]) -> Verdict:
    """Hide readings in the weeks that no version learns from, and fill them past-only, as for a forecast."""
    trial = Trial(hours, usable=held_out(hours.indexes["time"]), seed=SEED)
    ours, checks = trial.cases(candidate.fill(trial.seen, past_only=True)), []
    for name, rival in rivals.items():
        theirs = trial.cases(rival.fill(trial.seen, past_only=True))
        for variable, cases in ours[ours["filled"].notna() & theirs["filled"].notna()].groupby("variable", sort=False):
            if len(cases) >= FEWEST_CASES:
                scores, limit = score_cases(cases), score_cases(theirs.loc[cases.index])["mae"]
                facts = {
                    "variable": variable,
                    "rival": name,
                    "cases": len(cases),
                    "mae": scores["mae"],
                    "rival_mae": limit,
                }
                passed = bool(scores["mae"] <= limit * (1 + TOLERANCE))
                checks.append({**facts, "coverage_80": float(scores["coverage_80"]), "passed": passed})
    if not checks:
        return Verdict(False, "too few readings with neighbours in the held-out weeks, which are one in eight")
    worst = max(checks, key=lambda check: (not check["passed"], check["mae"] / (check["rival_mae"] or np.inf)))
    reason = (
        f"at worst, {worst['variable']} MAE {worst['mae']:.3g} against {worst['rival_mae']:.3g} of {worst['rival']}"
    )
    return Verdict(worst["passed"], reason, checks)
