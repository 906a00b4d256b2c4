"""Estimates from the stations' readings at the same time, without covariates."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.spatial.idw import idw_weights
from forecasters.spatial.kriging import BLOCK_CELLS, chords
from forecasters.surface.field import ordinary_field
from forecasters.surface.samples import Estimates, panel_of, positions_of


def estimate_idw(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    panel = panel_of(known)
    readings, times = _with_means(panel.spread(known["value"].to_numpy())), panel.find_times(wanted)
    present, readings = ~np.isnan(readings), np.nan_to_num(readings)
    stations, points, estimates = positions_of(panel.sites), positions_of(wanted), np.empty(len(wanted))
    for rows in np.array_split(np.arange(len(wanted)), len(wanted) * len(stations) // BLOCK_CELLS + 1):
        weights = idw_weights(chords(points[rows], stations)) * present[times[rows]]
        estimates[rows] = np.vecdot(weights, readings[times[rows]]) / weights.sum(axis=1)
    return estimates


def estimate_kriging(known: pd.DataFrame, wanted: pd.DataFrame) -> Estimates:
    """Ordinary kriging under one variogram for all times."""
    panel = panel_of(known)
    readings, times = panel.spread(known["value"].to_numpy()), panel.find_times(wanted)
    stations = positions_of(panel.sites)
    field = ordinary_field(stations, readings)
    mean, variance = field.predict(stations, _with_means(readings), positions_of(wanted), times % (len(readings) + 1))
    return Estimates(mean, np.sqrt(variance + (times < 0) * np.nanvar(readings)))


def _with_means(readings: NDArray) -> NDArray:
    """A last row of each station's mean, which stands in at time -1, when none reports."""
    return np.vstack([readings, np.nanmean(readings, axis=0)])
