"""The default estimator. The log of a concentration is a sum of four layers.

1. The site's long-run level: measured at a station, and a `Baseline` elsewhere.
2. A `Trend` from the covariates of the moment.
3. What the stations read beyond those two at the same time, kriged as a `Field`.
4. What was still left at neighbouring times, through a `Memory`.

Where the covariates act through thresholds, trees of them join the covariates as the `response`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.surface.baseline import Baseline, fit_baseline
from forecasters.surface.field import Field, centred_field
from forecasters.surface.memory import fit_memory
from forecasters.surface.response import fit_response
from forecasters.surface.samples import (
    KEYS,
    SITE,
    Estimates,
    Panel,
    calendar_of,
    covariates_of,
    days_of,
    find_sites,
    means_by,
    panel_of,
    positions_of,
    sites_of,
    split_levels,
    thinned,
)
from forecasters.surface.spread import spread_factor
from forecasters.surface.trend import Trend, fit_trend
from forecasters.surface.usual import usual_values
from ingest.vocabulary.windows import to_seconds

# Added before taking logs, as a share of the mean, so that readings near zero do not dominate.
SHIFT = 0.3
# Enough readings to fix a handful of slopes and a spread.
CALIBRATION_CELLS = 60_000


@dataclass(frozen=True)
class Layers:
    """A fitted default. `slopes` weigh the trend and each covariate's anomaly when stations report at the same time."""

    covariates: list[str]
    shift: float
    sites: pd.DataFrame
    response: Trend
    baseline: Baseline
    trend: Trend
    trend_weight: float
    slopes: NDArray
    field: Field
    field_factor: float

    def estimate(self, known: pd.DataFrame, wanted: pd.DataFrame) -> Estimates:
        """Estimate from the known samples, which need not be those that the layers were fitted on."""
        known, wanted = known[[*KEYS, *self.covariates, "value"]], wanted[[*KEYS, *self.covariates]]
        known, wanted = (_with_response(samples, self.response, self.sites) for samples in (known, wanted))
        panel = panel_of(known)
        times, sites = panel.find_times(wanted), find_sites(wanted, panel.sites)
        both = pd.concat([known.drop(columns="value"), wanted], ignore_index=True)
        usual = _usual(known, wanted)
        level, level_variance = self._levels(both, usual)
        ours, theirs = slice(len(known)), slice(len(known), None)
        anomalies = _anomalies(both, usual)
        taught = np.append(np.ones(len(known), dtype=bool), times >= 0)
        trend = self.trend.predict(_inputs(both, anomalies), days_of(both), taught=taught)
        departures = _logs(known, self.shift) - level[ours]
        drivers = np.column_stack([trend, np.nan_to_num(anomalies)])
        # A straight line is not followed beyond what the stations have seen.
        drift = drivers.clip(drivers[ours].min(axis=0), drivers[ours].max(axis=0)) @ self.slopes
        mean, variance = self._beside_stations(panel, panel.spread(departures - drift[ours]), wanted, times, sites)
        mean += drift[theirs]
        if (alone := times < 0).any():
            trend *= self.trend_weight
            residuals = panel.spread(departures - trend[ours])
            mean[alone], variance[alone] = _between_times(panel, residuals, wanted[alone], sites[alone])
            mean[alone] += trend[theirs][alone]
        return _concentrations(mean + level[theirs], variance + level_variance[theirs], self.shift)

    def _levels(self, samples: pd.DataFrame, usual: NDArray) -> tuple[NDArray, NDArray]:
        stations = find_sites(samples, self.sites)
        level, variance = self.sites["level"].to_numpy()[stations], np.zeros(len(samples))
        if (new := stations < 0).any():
            numbers, sites = sites_of(samples[new])
            first = np.unique(numbers, return_index=True)[1]
            level[new], variance[new] = np.array(self.baseline.predict(positions_of(sites), usual[new][first]))[
                :, numbers
            ]
        return level, variance

    def _beside_stations(
        self, panel: Panel, residuals: NDArray, wanted: pd.DataFrame, times: NDArray, sites: NDArray
    ) -> tuple[NDArray, NDArray]:
        positions = positions_of(panel.sites)
        mean, variance = self.field.predict(positions, residuals, positions_of(wanted), times)
        if (gaps := (times >= 0) & (sites >= 0)).any():
            own = self.field.leave_one_out(positions, residuals[None])[0][0]
            hours = _hours(panel.times)
            recalled, left = fit_memory(hours, own).recall(hours, own, hours[times[gaps]], sites[gaps])
            mean[gaps] += recalled
            variance[gaps] *= left
        return mean, variance * self.field_factor**2


def fit_layers(known: pd.DataFrame) -> Layers:
    panel, covariates = panel_of(known), covariates_of(known)
    times, sites = panel.time_numbers, panel.site_numbers
    shift = SHIFT * max(float(known["value"].clip(lower=0).mean()), 1e-12)
    logs = _logs(known, shift)
    common, offsets = split_levels(times, sites, logs)
    response = fit_response(known[covariates].to_numpy(float), sites, logs - common[times])
    known = _with_response(known, response, panel.sites)
    levels = offsets + np.mean(logs - offsets[sites])
    departures, usual = logs - levels[sites], _usual(known, known.iloc[:0])
    anomalies = _anomalies(known, usual)
    inputs, days, plain = _inputs(known, anomalies), days_of(known), np.nan_to_num(anomalies)
    trend = fit_trend(inputs, days, departures) if plain.any() else Trend([])
    # A site seen few times had anomalies that do not cancel, and they must not count towards its level.
    leftover = np.array([means_by(sites, column) for column in plain.T]).reshape(-1, len(levels)).T
    sampled = np.isin(times, thinned(len(panel.times), max(20, CALIBRATION_CELLS // len(levels))))
    drivers = np.column_stack([trend.predict(inputs[sampled], days[sampled]), (plain - leftover[sites])[sampled]])
    weight = float(np.clip(_slopes(drivers[:, :1], departures[sampled])[0], 0, 1.2))
    slopes, field, factor = _fit_field(panel_of(known[sampled]), departures[sampled], drivers, weight)
    levels -= leftover @ slopes[1:]
    baseline = fit_baseline(positions_of(panel.sites), usual[np.unique(sites, return_index=True)[1]], levels)
    return Layers(
        covariates, shift, panel.sites.assign(level=levels), response, baseline, trend, weight, slopes, field, factor
    )


def estimate_layered(known: pd.DataFrame, wanted: pd.DataFrame) -> Estimates:
    return fit_layers(known).estimate(known, wanted)


def _fit_field(panel: Panel, departures: NDArray, drivers: NDArray, weight: float) -> tuple[NDArray, Field, float]:
    """Give the drivers only the part that the other stations leave unexplained, and krige what remains."""
    positions = positions_of(panel.sites)
    field = centred_field(positions, panel.spread(departures - weight * drivers[:, 0]))
    slopes = np.zeros(drivers.shape[1])
    layers = np.array([panel.spread(layer) for layer in (departures, *drivers.T)])
    seen = ~np.isnan(layers[0])
    if drivers.any():
        excesses, variances = field.leave_one_out(positions, layers)
        scaled = (excesses / np.sqrt(variances))[:, seen]
        slopes = _slopes(scaled[1:].T, scaled[0])
    residuals = panel.spread(departures - drivers @ slopes)
    field = centred_field(positions, residuals)
    excesses, variances = field.leave_one_out(positions, residuals[None])
    return slopes, field, spread_factor(excesses[0][seen], np.sqrt(variances[seen]))


def _between_times(panel: Panel, residuals: NDArray, wanted: pd.DataFrame, sites: NDArray) -> tuple[NDArray, NDArray]:
    """With no station reporting, a site goes by its own series, and a new one by the mean of all."""
    hours = _hours(panel.times)
    series = np.column_stack([residuals, np.nanmean(residuals, axis=1)])
    columns = np.where(sites < 0, residuals.shape[1], sites)
    mean, left = fit_memory(hours, residuals).recall(hours, series, _hours(wanted["time"]), columns)
    total, local = np.nanmean(residuals**2), np.nanmean((residuals - series[:, -1:]) ** 2)
    return mean, left * total + (sites < 0) * (1 - left) * local


def _slopes(drivers: NDArray, values: NDArray) -> NDArray:
    """Least squares through the origin, with a ridge worth a few samples."""
    products = drivers.T @ drivers
    scale = np.sqrt(np.where(np.diag(products) > 0, np.diag(products), 1))
    ridge = np.eye(len(scale)) * 5 / len(values)
    return np.linalg.solve(products / np.outer(scale, scale) + ridge, drivers.T @ values / scale) / scale


def _with_response(samples: pd.DataFrame, response: Trend, sites: pd.DataFrame) -> pd.DataFrame:
    if not response.boosters:
        return samples
    numbers = find_sites(samples, sites)
    covariates = samples[covariates_of(samples)].to_numpy(float)
    return samples.assign(response=response.predict(covariates, numbers, taught=numbers >= 0))


def _usual(known: pd.DataFrame, wanted: pd.DataFrame) -> NDArray:
    """Each covariate's usual value at the site of each known and then each wanted sample."""
    sites = sites_of(pd.concat([known[SITE], wanted[SITE]]))[0]
    columns = [usual_values(known, wanted, sites, name)[sites] for name in covariates_of(known)]
    return np.array(columns).reshape(len(columns), len(sites)).T


def _anomalies(samples: pd.DataFrame, usual: NDArray) -> NDArray:
    anomalies = samples[covariates_of(samples)].to_numpy(float) - usual
    # A covariate that never changes leaves only rounding error, which must not pass for a signal.
    return np.where(np.abs(anomalies) <= 1e-9 * np.abs(usual).max(axis=0), 0, anomalies)


def _inputs(samples: pd.DataFrame, anomalies: NDArray) -> NDArray:
    """Without the place, by which the trees would learn each station's habits and expect them of its neighbours."""
    return np.column_stack([samples[covariates_of(samples)].to_numpy(float), anomalies, calendar_of(samples)])


def _logs(known: pd.DataFrame, shift: float) -> NDArray:
    return np.log(known["value"].to_numpy(float).clip(min=0) + shift)


def _hours(times: pd.Index | pd.Series) -> NDArray:
    return to_seconds(times) / 3600


def _concentrations(mean: NDArray, variance: NDArray, shift: float) -> Estimates:
    centre = np.exp(mean + variance / 2)
    return Estimates(np.maximum(centre - shift, 0), centre * np.sqrt(variance))
