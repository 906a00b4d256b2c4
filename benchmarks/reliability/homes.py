"""A small simulated home for the long runs."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

from service.settings import SIMULATED_MARK, Settings
from service.simulator import advance

START = pd.Timestamp("2025-11-03T00:05")


def small_home(home: Path, *, trained: bool) -> Settings:
    """Two stations to a region, up to `START`. Without training, its issues are baselines."""
    home.mkdir()
    (home / SIMULATED_MARK).write_text(json.dumps({"stations": 38, "days": 240 if trained else 3, "seed": 1}))
    settings = Settings(home=home)
    advance(settings, START)
    if trained:
        # In a process of its own, so that TensorFlow stays out of this one.
        subprocess.run([sys.executable, "-m", "service", "--home", home, "train", "--until", "2025-10-31"], check=True)
    return settings
