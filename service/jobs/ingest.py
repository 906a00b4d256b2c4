"""Passes over the live feeds."""

import pandas as pd

from service.settings import Settings


def ingest(settings: Settings, cycle: pd.Timestamp) -> None:
    pass


def poll(settings: Settings, cycle: pd.Timestamp) -> None:
    pass
