"""A first guess at every gap, which gives the regression complete neighbours to start from."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from forecasters.filling.bridging import bridge_levels, close_gaps
from forecasters.filling.filler import REACH_KM, hours_since, hours_until, station_distances
from forecasters.spatial.idw import idw_weights, weighted_mean

# Stations a street apart differ by more than their distance suggests.
SITE_KM = 3.0
MEMORY = 36


@dataclass(frozen=True)
class Guess:
    """One pollutant's square roots as (station, time)."""

    known: NDArray[np.bool_]
    heard: NDArray[np.bool_]
    """Whether the station or any neighbour reports."""
    values: NDArray
    """The readings, and guesses in the gaps; NaN deep in a silence."""
    around: NDArray
    """What the neighbours suggest, or without any, the station itself."""


def closeness_of(hours: xr.Dataset) -> NDArray[np.float32]:
    closeness = idw_weights(station_distances(hours) + SITE_KM, radius_km=REACH_KM + SITE_KM).astype(np.float32)
    np.fill_diagonal(closeness, 0)
    return closeness


def first_guess(roots: NDArray, closeness: NDArray, stations: NDArray | slice, *, past_only: bool) -> Guess:
    """Inverse distance weighting plus each station's own departure from it, for these stations."""
    own = roots[stations]
    around = np.ascontiguousarray(weighted_mean(roots.T, closeness[stations]).T)
    known, silent = ~np.isnan(own), np.isnan(around)
    for series in (around, own):
        _close_silences(around, series, past_only)
    values = close_gaps(own, around, memory=MEMORY, fleeting_hours=5, past_only=past_only)
    return Guess(known, known | ~silent, values, around)


def _close_silences(around: NDArray, series: NDArray, past_only: bool) -> None:
    """Put the series, bridged in time, where `around` lacks a value. Only the hours near a silence take part."""
    silent = np.isnan(around)
    anywhere = silent.any(axis=0)
    block = np.ix_(silent.any(axis=1), np.minimum(hours_since(anywhere), hours_until(anywhere)) <= MEMORY)
    bridged = bridge_levels(series[block], memory=MEMORY, past_only=past_only)
    around[block] = np.where(silent[block], bridged, around[block])
