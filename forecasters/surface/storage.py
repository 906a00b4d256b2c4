"""Fitted layers as named arrays and texts."""

import json
from collections.abc import Mapping
from dataclasses import astuple

import pandas as pd
from numpy.typing import NDArray

from forecasters.spatial.variogram import Variogram
from forecasters.surface.baseline import Baseline
from forecasters.surface.field import Field
from forecasters.surface.layered import Layers
from forecasters.surface.trend import Trend
from ingest.vocabulary.errors import DustcastError

FORMAT = 1
BASELINE_ARRAYS = ("positions", "residuals", "scaling", "slopes")
TREES = ("response", "trend")
PLAIN = ("covariates", "shift", "trend_weight", "field_factor")


def store_layers(variable: str, layers: Layers) -> tuple[dict[str, NDArray], dict[str, str]]:
    arrays = {f"{variable}.baseline.{name}": getattr(layers.baseline, name) for name in BASELINE_ARRAYS}
    facts = {name: getattr(layers, name) for name in PLAIN} | {
        "format": FORMAT,
        "sites": layers.sites.to_dict("list"),
        "baseline_variogram": astuple(layers.baseline.variogram),
        "field_variogram": astuple(layers.field.variogram),
        "level_variance": layers.field.level_variance,
        **{name: [booster.model_to_string() for booster in getattr(layers, name).boosters] for name in TREES},
    }
    return arrays | {f"{variable}.slopes": layers.slopes}, {variable: json.dumps(facts)}


def load_layers(variable: str, arrays: Mapping[str, NDArray], texts: Mapping[str, str]) -> Layers:
    facts = json.loads(texts[variable])
    if facts["format"] > FORMAT:
        raise DustcastError(f"The surface model has format {facts['format']}, from a newer release; upgrade.")
    baseline = {name: arrays[f"{variable}.baseline.{name}"] for name in BASELINE_ARRAYS}
    return Layers(
        **{name: facts[name] for name in PLAIN},
        sites=pd.DataFrame(facts["sites"]),
        baseline=Baseline(**baseline, variogram=Variogram(*facts["baseline_variogram"])),
        response=_trend(facts["response"]),
        trend=_trend(facts["trend"]),
        slopes=arrays[f"{variable}.slopes"],
        field=Field(Variogram(*facts["field_variogram"]), facts["level_variance"]),
    )


def _trend(texts: list[str]) -> Trend:
    if not texts:
        return Trend([])
    from lightgbm import Booster

    return Trend([Booster(model_str=text) for text in texts])
