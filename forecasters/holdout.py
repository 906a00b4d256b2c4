"""The weeks that no model learns from, so that any two versions can be compared on them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.vocabulary.windows import day_of, to_seconds

EVERY_WEEKS = 8


def held_out(stamps: pd.DatetimeIndex) -> NDArray[np.bool_]:
    """Every eighth run of seven Korean days, counted from 1970, so the weeks never move as the archive grows."""
    return week_in_cycle(stamps) == 0


def week_in_cycle(stamps: pd.DatetimeIndex) -> NDArray[np.int64]:
    """How many weeks after a held-out week each stamp is."""
    return to_seconds(day_of(stamps)) // (7 * 86400) % EVERY_WEEKS
