"""The published LSTM filler: three layers over 24 hours of weather, neighbours and Gi*.

All stations are trained together. They share the layers, and each has gains and offsets of its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from forecasters.filling.filler import Z_80, Filler, by_station, pollutants_of, source_stations
from forecasters.filling.lstm_inputs import Surroundings, with_nearest_weather

LAYERS = (64, 32, 16)
WINDOW_HOURS = 24
BATCH = 64
EPOCHS = 2
MOST_STEPS = 2000
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class _Scale:
    """To about 0-1. Percentiles stand in for the extremes, which one dust storm would set."""

    low: NDArray
    width: NDArray

    @classmethod
    def of(cls, rows: NDArray) -> "_Scale":
        low, high = pd.DataFrame(rows[:: len(rows) // 100_000 + 1]).quantile([0.01, 0.99]).to_numpy(np.float32)
        return cls(low, np.where(high > low, high - low, 1))

    def apply(self, values: NDArray) -> NDArray[np.float32]:
        return np.nan_to_num((values - self.low) / self.width, nan=0.5)


@dataclass(frozen=True)
class _Model:
    stations: pd.Index
    surroundings: Surroundings
    input_scale: _Scale
    output_scale: _Scale
    weights: dict[str, NDArray]

    def predict(self, inputs: NDArray, stations: NDArray, times: NDArray) -> NDArray:
        scaled, parts = self.input_scale.apply(inputs), []
        for rows in np.array_split(np.arange(len(times)), len(times) // ROWS_AT_ONCE + 1):
            windows = scaled[stations[rows], _window(times[rows]).T]
            own = {name: values[stations[rows]] for name, values in self.weights.items() if name.startswith("own")}
            parts.append(_outputs(np, reduce, self.weights | own, windows))
        return np.concatenate(parts) * self.output_scale.width + self.output_scale.low


@dataclass(frozen=True)
class LstmFiller(Filler):
    """It never looks ahead, so both modes are the same. It fills the stations that it was trained on."""

    method = "lstm"

    models: Mapping[str, _Model]
    errors: Mapping[str, float]
    """The 80th percentile of the error in training, over the root of the estimate."""

    def fill(self, hours: xr.Dataset, *, past_only: bool, since: pd.Timestamp | None = None) -> xr.Dataset:
        return super().fill(with_nearest_weather(hours), past_only=past_only, since=since)

    def estimate(self, hours: xr.Dataset, name: str, gaps: NDArray[np.bool_], *, past_only: bool) -> NDArray:
        value = np.full(np.count_nonzero(gaps), np.nan)
        if model := self.models.get(name):
            inputs = model.surroundings.inputs(hours.reindex(station=model.stations), name)
            stations, times = np.nonzero(gaps)
            stations = model.stations.get_indexer(hours.indexes["station"])[stations]
            able = (stations >= 0) & ~np.isnan(inputs[stations, times, 0])
            value[able] = model.predict(inputs, stations[able], times[able])
        return np.stack([value, self.errors.get(name, np.nan) * np.sqrt(abs(value)) / Z_80])


def train_lstm(hours: xr.Dataset, *, seed: int = 0) -> LstmFiller:
    hours, random = with_nearest_weather(hours).isel(station=source_stations(hours)), np.random.default_rng(seed)
    models, errors = {}, {}
    for name in pollutants_of(hours) if hours.sizes["station"] else ():
        surroundings, values = Surroundings.of(hours, name), by_station(hours, name)
        inputs = surroundings.inputs(hours, name)
        cells = random.permutation(np.argwhere(~np.isnan(values) & ~np.isnan(inputs[..., 0])))
        if len(cells):
            models[name] = _fit(hours.indexes["station"], surroundings, inputs, values, cells, random)
            stations, times = cells[-2 * ROWS_AT_ONCE :].T
            fitted = models[name].predict(inputs, stations, times)
            errors[name] = np.quantile(abs(fitted - values[stations, times]) / np.sqrt(abs(fitted) + 1e-9), 0.8)
    return LstmFiller(models, errors)


def _fit(
    ids: pd.Index, near: Surroundings, inputs: NDArray, values: NDArray, cells: NDArray, random: np.random.Generator
) -> _Model:
    from forecasters.filling.descent import descend

    steps = min(EPOCHS * len(cells) // BATCH + 200, MOST_STEPS)
    stations, times = cells[: steps * BATCH].T
    input_scale, output_scale = _Scale.of(inputs[stations, times]), _Scale.of(values[stations, times, None])
    windows = stations[:, None] * values.shape[1] + _window(times)
    data = [
        input_scale.apply(inputs).reshape(values.size, -1),
        windows,
        stations,
        output_scale.apply(values[stations, times]),
    ]
    first = _first_weights(len(ids), inputs.shape[-1], random)
    weights = descend(
        first, _loss, data, np.resize(np.arange(len(times)), (steps, BATCH)), rate=2e-3, last_rate=0, decay=0
    )
    return _Model(ids, near, input_scale, output_scale, weights)


def _window(times: NDArray) -> NDArray:
    return np.maximum(times[:, None] + np.arange(1 - WINDOW_HOURS, 1), 0)


def _first_weights(stations: int, inputs: int, random: np.random.Generator) -> dict[str, NDArray]:
    weights = {
        "own_gain": np.ones((stations, inputs)),
        "own_output": np.tile([1.0, 0.0], (stations, 1)),
        "kernel": random.normal(0, LAYERS[-1] ** -0.5, (LAYERS[-1], 1)),
    }
    for layer, (before, size) in enumerate(pairwise((inputs, *LAYERS))):
        weights[f"kernel{layer}"] = random.normal(0, before**-0.5, (before, 4 * size))
        weights[f"recurrent{layer}"] = random.normal(0, 0.5 * size**-0.5, (size, 4 * size))
        weights[f"bias{layer}"] = np.zeros(4 * size)
    return weights


def _outputs(xp: Any, fold: Callable[..., Any], weights: dict[str, Any], windows: Any) -> Any:
    """The scaled concentration at the end of each window (hour, row, input). `xp` is NumPy or TensorFlow."""

    def advance(states: list[Any], below: Any) -> list[Any]:
        advanced = []
        for layer, (size, (shown, cell)) in enumerate(zip(LAYERS, states, strict=True)):
            sums = below @ weights[f"kernel{layer}"] + shown @ weights[f"recurrent{layer}"] + weights[f"bias{layer}"]
            # A sigmoid is a shifted tanh, so one call serves all four gates.
            turns = xp.tanh(sums)
            admit, keep, show = ((1 + turns[:, gate * size : (gate + 1) * size]) / 2 for gate in range(3))
            cell = keep * cell + admit * turns[:, 3 * size :]
            below = show * xp.tanh(cell)
            advanced.append((below, cell))
        return advanced

    at_rest = [(xp.zeros((windows.shape[1], size), "float32"),) * 2 for size in LAYERS]
    last, _ = fold(advance, windows * weights["own_gain"], at_rest)[-1]
    return (last @ weights["kernel"])[:, 0] * weights["own_output"][:, 0] + weights["own_output"][:, 1]


def _loss(tf: Any, weights: dict[str, Any], data: list[Any], rows: Any) -> Any:
    windows, stations, targets = (tf.gather(part, rows) for part in data[1:])
    own = {name: tf.gather(values, stations) for name, values in weights.items() if name.startswith("own")}
    return tf.reduce_mean(
        tf.abs(_outputs(tf, tf.foldl, weights | own, tf.gather(data[0], tf.transpose(windows))) - targets)
    )
