"""Ways to hide samples from an estimator."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.samples import days_of


def assign_folds(samples: pd.DataFrame, scheme: str, *, folds: int = 5, seed: int = 0) -> NDArray:
    """Each sample's fold, by `station`, `leave-one-out`, `date` or `random`.

    A station, or a Korean day, falls whole into one; the order of the rows does not matter.
    """
    if scheme == "random":
        groups = samples.groupby(["station", "time"]).ngroup().to_numpy()
    else:
        groups = pd.factorize(days_of(samples) if scheme == "date" else samples["station"], sort=True)[0]
    if scheme == "leave-one-out":
        return groups
    return (np.random.default_rng(seed).permutation(groups.max() + 1) % folds)[groups]
