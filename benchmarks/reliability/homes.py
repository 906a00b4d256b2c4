"""Small simulated homes for the long runs."""

import json
import shutil
from pathlib import Path

import pandas as pd

from benchmarks.process import dustcast
from service.settings import SIMULATED_MARK, Settings
from service.simulator import advance

START = pd.Timestamp("2025-11-03T00:05")


def small_home(home: Path, *, days: int = 3, models_of: Path | None = None) -> Settings:
    """Two stations to a region, up to `START`. Without another home's models, its issues are baselines."""
    home.mkdir()
    (home / SIMULATED_MARK).write_text(json.dumps({"stations": 38, "days": days, "seed": 1}))
    settings = Settings(home=home)
    advance(settings, START)
    if models_of:
        shutil.copytree(models_of / "models", settings.models_path)
    return settings


def demo_home(home: Path, stations: int = 38) -> Path:
    dustcast(home, "demo", "--once", "--stations", stations, "--days", 240)
    return home
