"""Every way to estimate wanted samples from known ones."""

import pandas as pd

from forecasters.surface import interpolators, layered, regressions, trees
from forecasters.surface.samples import KEYS, Estimates, covariates_of
from forecasters.surface.spread import Estimator, calibrated, proportional
from ingest.vocabulary.errors import DustcastError

METHODS: dict[str, Estimator] = {
    "default": layered.estimate_layered,
    "idw": calibrated(proportional(interpolators.estimate_idw), trials=5),
    "linear": calibrated(proportional(regressions.estimate_linear), trials=3),
    "kriging": calibrated(interpolators.estimate_kriging, trials=5),
    "regression-kriging": calibrated(regressions.estimate_regression_kriging, trials=3),
    "forest": calibrated(proportional(trees.estimate_forest), trials=1),
    "svr": calibrated(proportional(regressions.estimate_svr), trials=1),
    "gbrt": calibrated(proportional(trees.estimate_gbrt), trials=1),
    "lightgbm": calibrated(proportional(trees.estimate_lightgbm), trials=1),
    "residual-forest": calibrated(proportional(trees.estimate_residual_forest), trials=1),
}

WITHOUT_COVARIATES = ("idw", "kriging")

# A covariate is left out when the wanted samples have it less than this often, compared with the known.
LEAST_PRESENCE = 0.2


def method_named(name: str) -> Estimator:
    if name not in METHODS:
        raise DustcastError(f"There is no method {name!r}; choose from {', '.join(METHODS)}.")
    return METHODS[name]


def shared_covariates(known: pd.DataFrame, wanted: pd.DataFrame) -> list[str]:
    """Those that both have. Another pollutant, measured only at the stations, says nothing about anywhere else."""
    return [
        name
        for name in covariates_of(known)
        if 0 < LEAST_PRESENCE * known[name].notna().mean() <= wanted[name].notna().mean()
    ]


def estimate(estimator: Estimator, known: pd.DataFrame, wanted: pd.DataFrame) -> Estimates:
    """The estimator never sees a wanted sample's value, whether or not it has one."""
    columns = [*KEYS, *shared_covariates(known, wanted)]
    return estimator(known[[*columns, "value"]], wanted[columns])
