"""The demo: a simulated home taken through the real import, training and forecast."""

import json
import logging
from pathlib import Path

import pandas as pd

from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import DAY, WINDOW, issues_between, latest_issue
from service.durable import replacing
from service.jobs.issue import issue, replay_issues
from service.jobs.maps import draw_latest
from service.jobs.train import train
from service.jobs.verify import verify_issues
from service.jobs.versions import load_live
from service.ledger.issues import Issue
from service.settings import SETTINGS_FILE, SIMULATED_MARK, Settings, load_settings
from service.simulator import advance

log = logging.getLogger(__name__)

SIZE = {"stations": 114, "days": 365, "seed": 0}
# Issues replayed after the training's end, so that the pages of past issues and skill have something to show.
REPLAYED = 14 * DAY


def claim_home(home: Path, **asked: int | None) -> Settings:
    """Mark an empty folder as simulated, or take up an earlier demo. Any other home is left alone."""
    mark, chosen = home / SIMULATED_MARK, {name: value for name, value in asked.items() if value is not None}
    if mark.exists():
        size = json.loads(mark.read_text(encoding="utf-8"))
        if size | chosen != size:
            raise DustcastError(f"{home} holds a demo of {size}; delete it, or name an empty folder with --home.")
        return load_settings(home)
    if home.exists() and any(home.iterdir()):
        raise DustcastError(f"{home} is in use, and the demo never touches a real home; name an empty one with --home.")
    for path, text in ((mark, json.dumps(SIZE | chosen)), (home / SETTINGS_FILE, "[maps]\nenabled = true")):
        with replacing(path) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8")
    return load_settings(home)


def run_demo(settings: Settings, present: pd.Timestamp) -> Issue:
    latest = latest_issue(present)
    log.info("Simulating and importing into %s", settings.home)
    advance(settings, present)
    if load_live(settings, "forecast") is None:
        log.info("Training")
        train(settings, latest - REPLAYED)
    log.info("Replaying the last %d days of issues", REPLAYED.days)
    replay_issues(settings, issues_between(latest - REPLAYED, latest - WINDOW))
    issued = issue(settings, latest, made=latest)
    verify_issues(settings, present)
    draw_latest(settings, present)
    return issued
