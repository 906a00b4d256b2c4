"""Kriging of a table of times by sites, each time from the sites that reported at it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecasters.spatial.gaps import times_by_pattern
from forecasters.spatial.kriging import Kriging, chords
from forecasters.spatial.variogram import Variogram, fit_variogram
from forecasters.surface.samples import thinned


@dataclass(frozen=True)
class Field:
    variogram: Variogram
    level_variance: float = np.inf

    def predict(self, positions: NDArray, values: NDArray, points: NDArray, times: NDArray) -> tuple[NDArray, NDArray]:
        """Estimate and variance at each point at its numbered time; NaN where that is -1."""
        estimates, variances = np.full((2, len(points)), np.nan)
        asked = np.unique(times[times >= 0])
        order = np.argsort(times, kind="stable")
        points_at = np.split(order, np.searchsorted(times[order], asked))[1:]
        for group, present, kriging in self._systems(positions, values[asked]):
            rows = np.concatenate([points_at[time] for time in group])
            readings = values[asked[group]][:, present]
            estimates[rows], variances[rows] = kriging.predict(
                readings, points[rows], np.searchsorted(asked[group], times[rows])
            )
        return estimates, variances

    def leave_one_out(self, positions: NDArray, layers: NDArray) -> tuple[NDArray, NDArray]:
        """Each reading's excess over its estimate from the others, for layers (layer, time, site) with the same gaps.

        Also the variance (time, site) that the variogram expects of the excess.
        """
        excesses, variances = np.full_like(layers, np.nan), np.full_like(layers[0], np.nan)
        for group, present, kriging in self._systems(positions, layers[0]):
            times, sites = np.ix_(np.array(group), present)
            readings = layers[:, times, sites]
            excess, variances[times, sites] = kriging.leave_one_out(readings.reshape(-1, readings.shape[-1]))
            excesses[:, times, sites] = excess.reshape(readings.shape)
        return excesses, variances

    def _systems(self, positions: NDArray, values: NDArray) -> Iterator[tuple[list[int], NDArray, Kriging]]:
        for group in times_by_pattern(np.isnan(values)):
            present = ~np.isnan(values[group[0]])
            yield group, present, Kriging(self.variogram, positions[present], self.level_variance)


def ordinary_field(positions: NDArray, values: NDArray) -> Field:
    return Field(fit_variogram(chords(positions, positions), values[thinned(len(values), 2000)]))


def centred_field(positions: NDArray, values: NDArray) -> Field:
    """For values that vary about zero: what the variogram leaves of their variance is shared by all sites."""
    variogram = ordinary_field(positions, values).variogram
    total = max(float(np.nanmean(values**2)), 1e-12)
    if variogram.nugget <= 1e-12:
        # No two sites ever reported together, so nothing tells how much they share.
        variogram = Variogram(total / 4, 0.0, 1.0)
    return Field(variogram, max(total - variogram.nugget - variogram.sill, total / 100))
