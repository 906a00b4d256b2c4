"""A trained set of networks, which forecasts with NumPy alone."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional import classes
from forecasters.regional.drift import drift
from forecasters.regional.encoding import Column, Encoded, encode
from forecasters.regional.explanation import shapley
from forecasters.regional.features import FEATURES
from forecasters.regional.history import History
from forecasters.regional.network import log_chances, member_outputs
from forecasters.regional.recipes import Recipe
from forecasters.regional.rows import Outlook, Spread, forecast_rows
from forecasters.regional.run_features import chemistry_input, weather_input
from forecasters.regional.situation import GROUPS, Situation, Sources
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import DAY, ISSUE_HOURS, WINDOW, issues_between, lead_end, to_korean

# Raised whenever a feature or the forward pass changes its meaning.
FORMAT = 1
BASE = "usual level"
ROWS_AT_ONCE = 100_000
SILENT_DAYS = 7


@dataclass(frozen=True)
class Design:
    """All about a forecaster that is not an array."""

    recipe: str
    method: Recipe
    sources: Sources
    units: list[str]
    """For each region that is forecast, whose networks it uses: its area's or its own."""

    limits: list[float]
    all_regions: list[str]
    columns: list[Column]
    expected: dict[str, list[bool]]
    monthly_means: dict[str, list]
    usual_ages: dict[str, list[float]]
    facts: dict[str, Any]


def network_numbers(known: Situation, units: list[str]) -> NDArray[np.intp]:
    """By (issue, region, lead), counting through units, then issue hours, then leads."""
    unit = pd.factorize(np.array(units))[0][:, None]
    return (unit * len(ISSUE_HOURS) + _issue_numbers(known)) * len(known.leads) + known.leads - 1


def run_ages(known: Situation) -> dict[str, NDArray]:
    """For each model's input, by (issue, region, lead): the windows since the run in use arrived."""
    names = {weather_input(model): model for model in known.sources.weather_models}
    names |= {chemistry_input(model): model for model in known.sources.chemistry_models}
    return {name: known.runs(model).age(known.leads) for name, model in names.items()}


def _issue_numbers(known: Situation) -> NDArray[np.intp]:
    return np.searchsorted(ISSUE_HOURS, to_korean(known.issues).hour)[:, None, None]


class Forecaster:
    def __init__(self, design: Design, arrays: dict[str, NDArray]) -> None:
        self._design, self._arrays = design, arrays
        self._weights = {
            name: values for name, values in arrays.items() if name.startswith(("shared_", "own_", "fixed_"))
        }
        self._edges = np.array(design.method.edges)
        self.windows = design.sources.windows
        self.regions = list(design.sources.regions)

    def forecast(self, history: History, issues: pd.DatetimeIndex) -> pd.DataFrame:
        """Rows for every window and day of every region that has data."""
        step = max(ROWS_AT_ONCE // (len(self.regions) * self.windows), 1)
        parts = [self._outlook(history, issues[start : start + step]) for start in range(0, len(issues), step)]
        return pd.concat([forecast_rows(part, history, self._design.limits) for part in parts], ignore_index=True)

    def reasons(self, history: History, issue: pd.Timestamp) -> dict[str, str]:
        """Why each region without a forecast has none."""
        served = self._served(self._situation(history, pd.DatetimeIndex([issue])))[0, :, 0]
        untrained = [region for region in self._design.all_regions if region not in self.regions]
        silent = [region for region, has_data in zip(self.regions, served, strict=True) if not has_data]
        return {
            **dict.fromkeys(untrained, "too little PM2.5 history when the models were trained"),
            **dict.fromkeys(silent, f"no PM2.5 in the last {SILENT_DAYS} days"),
        }

    def explain(self, history: History, issue: pd.Timestamp, region: str | None = None) -> pd.DataFrame:
        """What each group of inputs adds to each window, in µg/m³. With the usual level, effects add up to `pm25`."""
        known = self._situation(history, pd.DatetimeIndex([issue]))
        rows = self._served(known) & np.array([region in (None, key) for key in self.regions])[:, None]
        inputs, columns = self._encoded(known, rows).inputs, self._design.columns
        groups = [group for group in GROUPS if any(column.group == group for column in columns)]
        belongs = np.array([[column.group == group for column in columns] for group in groups])
        absent = np.array([column.absent for column in columns], dtype=np.float32)

        def value_with(coalitions: NDArray[np.bool_]) -> NDArray:
            return self._predict(known, rows, np.where((~coalitions @ belongs)[:, None], absent, inputs))[0]

        effects = shapley(value_with, len(groups))
        _, place, lead = (index.repeat(len(effects)) for index in np.nonzero(rows))
        end = lead_end(issue, 1) + pd.TimedeltaIndex(lead * WINDOW.to_timedelta64())
        return pd.DataFrame(
            {
                "region": np.array(self.regions)[place],
                "start": end - WINDOW,
                "end": end,
                "group": np.tile([BASE, *groups], rows.sum()),
                "effect": effects.T.ravel().round(2),
            }
        )

    def drift(self, history: History, issue: pd.Timestamp) -> pd.DataFrame:
        """Each input's mean over the last week, in training standard deviations from that month's training mean."""
        design, known = self._design, self._situation(history, issues_between(issue - 7 * DAY, issue))
        return drift(
            FEATURES[design.method.features](known), design.columns, design.monthly_means, to_korean(issue).month
        )

    @property
    def models(self) -> pd.DataFrame:
        """One row per network."""
        levels = [list(dict.fromkeys(self._design.units)), ISSUE_HOURS, range(1, self.windows + 1)]
        table = pd.MultiIndex.from_product(levels, names=["area", "issue_hour", "lead"]).to_frame(index=False)
        return table.assign(rows=self._arrays["rows"], epochs=self._arrays["epochs"].round(1))

    def describe(self) -> dict[str, Any]:
        design = self._design
        return {
            "recipe": design.recipe,
            "models": len(self._arrays["rows"]),
            "members": design.method.members,
            "windows": self.windows,
            "regions": self.regions,
            "weather_models": design.sources.weather_models,
            "chemistry_models": design.sources.chemistry_models,
            "inputs": list(design.expected),
            **design.facts,
        }

    def stored(self) -> tuple[dict[str, NDArray], dict[str, str]]:
        arrays = {name: np.ascontiguousarray(values) for name, values in self._arrays.items()}
        return arrays, {"design": json.dumps({"format": FORMAT, **asdict(self._design)}, ensure_ascii=False)}

    def _situation(self, history: History, issues: pd.DatetimeIndex) -> Situation:
        return Situation(history, issues, self._design.sources)

    def _served(self, known: Situation) -> NDArray[np.bool_]:
        return np.broadcast_to(np.isfinite(known.pm25.mean(SILENT_DAYS * (DAY // WINDOW))), known.shape)

    def _encoded(self, known: Situation, rows: NDArray[np.bool_]) -> Encoded:
        design = self._design
        return encode(FEATURES[design.method.features](known), design.columns, design.expected, rows)

    def _outlook(self, history: History, issues: pd.DatetimeIndex) -> Outlook:
        known = self._situation(history, issues)
        rows = self._served(known)
        encoded = self._encoded(known, rows)
        values, chances = self._predict(known, rows, encoded.inputs[None])
        pm25, spread = np.full(known.shape, np.nan), None
        pm25[rows] = values[0]
        if chances is not None:
            spread = Spread(
                np.full((*known.shape, chances.shape[-1]), np.nan), self._edges, self._arrays["correlation"]
            )
            spread.chances[rows] = chances[0]
        return Outlook(issues, self.regions, pm25, spread, encoded.lacking | self._older_runs(known))

    def _older_runs(self, known: Situation) -> dict[str, NDArray[np.bool_]]:
        """Where a late or short run leaves a window to one that is older than is usual at that hour."""
        design, hours = self._design, _issue_numbers(known)
        return {
            f"{name} (older run)": (ages > np.array(design.usual_ages[name])[hours]) & np.c_[design.expected[name]]
            for name, ages in run_ages(known).items()
            if name in design.expected
        }

    def _predict(self, known: Situation, rows: NDArray[np.bool_], inputs: NDArray) -> tuple[NDArray, NDArray | None]:
        """Values and class probabilities for inputs by (variant, row, column)."""
        method, (variants, count, width) = self._design.method, inputs.shape
        networks = np.tile(network_numbers(known, self._design.units)[rows], variants)
        raw = member_outputs(method, self._weights, inputs.reshape(-1, width), networks).mean(axis=0)
        raw = raw.reshape(variants, count, raw.shape[-1])
        if method.head == "value":
            return np.maximum(raw[..., 0] * self._edges[-1], 0), None
        level, widening = (np.broadcast_to(part, rows.shape)[rows] for part in (known.level, self._arrays["widening"]))
        chances = np.exp(log_chances(np, method, raw, level, widening[:, None]))
        middles = classes.middles(self._edges)
        return chances @ middles if method.head == "ordinal" else middles[chances.argmax(axis=-1)], chances


def load_forecaster(arrays: dict[str, NDArray], texts: dict[str, str]) -> Forecaster:
    stored = json.loads(texts["design"])
    if (found := stored.pop("format")) > FORMAT:
        raise DustcastError(f"These models have format {found}, from a later release; upgrade Dustcast or train anew.")
    stored["method"], stored["sources"] = Recipe(**stored["method"]), Sources(**stored["sources"])
    stored["columns"] = [Column(**column) for column in stored["columns"]]
    return Forecaster(Design(**stored), arrays)
