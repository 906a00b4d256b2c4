"""From a history to a forecaster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.holdout import EVERY_WEEKS, held_out
from forecasters.regional import classes, selection
from forecasters.regional.encoding import Column, encode
from forecasters.regional.features import FEATURES, Situation, Sources
from forecasters.regional.forecaster import Design, Forecaster, network_numbers, units_of
from forecasters.regional.history import History
from forecasters.regional.network import Weights, log_chances, member_outputs
from forecasters.regional.recipes import RECIPES, Recipe
from forecasters.regional.rows import WINDOWS_A_DAY
from forecasters.regional.withholding import outage_masks
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.windows import DAY, ISSUE_HOURS, day_of, format_time, issues_between, to_korean, to_seconds

# Older data costs time and describes other emissions.
TRAINING_SPAN = 6 * 365 * DAY
# The days of a model's new behaviour that the networks need in order to have caught up with it.
CATCH_UP = 30 * DAY
CALIBRATION_ROWS = 100_000
X = dict(half=1e9)


def train(
    history: History,
    geography: Geography,
    *,
    windows: int = 10,
    weather_models: Sequence[str] = (),
    chemistry_models: Sequence[str] = (),
    changed: Mapping[str, pd.Timestamp] | None = None,
    recipe: str = "default",
    seed: int = 0,
    epochs: int | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Forecaster:
    """Learn from every window outside the held-out weeks. `changed` says from when a model behaves differently."""
    regions = selection.regions_with_history(history, geography)
    method = RECIPES[recipe] if epochs is None else replace(RECIPES[recipe], epochs=epochs)
    random = np.random.default_rng(seed)
    sources = Sources(
        windows=windows,
        regions={key: (geography.regions[key].latitude, geography.regions[key].longitude) for key in regions},
        upwind_stations=sorted(history.upwind["station"].to_numpy().tolist()),
        upwind_points=sorted(set(history.runs["region"].unique()) - set(geography.regions)),
        weather_models=list(dict.fromkeys(weather_models)) or selection.weather_model_of(history.runs, regions),
        chemistry_models=list(dict.fromkeys(chemistry_models)) or selection.chemistry_model_of(history.runs, regions),
        changed={model: time.isoformat() for model, time in (changed or {}).items()},
    )
    measured = history.measured.transpose("time", "region").to_pandas()[regions].dropna(how="all")
    first, last = max(measured.index[0], measured.index[-1] - TRAINING_SPAN), measured.index[-1]
    known = Situation(history, _issues(first, last, method, len(regions) * windows, random), sources)
    targets = measured.reindex(known.ends).to_numpy(np.float32).reshape(-1, windows, len(regions)).transpose(0, 2, 1)
    has_target = np.isfinite(targets) & np.isfinite(known.level)
    rows = has_target & ~known.by_target(held_out(known.ends))

    chosen = selection.select(FEATURES[method.features](known), known, has_target.any(axis=-1))
    columns = [Column.of(feature, standardise=method.features == "default") for feature in chosen.features]
    everywhere = {name: [True] * len(regions) for name in chosen.expected}
    inputs = encode(chosen.features, columns, everywhere, rows).inputs
    chosen.features.clear()

    from forecasters.regional.fitting import Examples, fit

    def of_rows(values: NDArray) -> NDArray:
        return np.broadcast_to(values, rows.shape)[rows]

    units = units_of(regions, geography, method)
    examples = Examples(
        inputs=inputs,
        level=of_rows(known.level),
        pm25=targets[rows],
        weight=_normalised(of_rows(_importance(known)[:, None, None])),
        network=of_rows(network_numbers(known, units)),
        fold=of_rows(known.by_target(_fold(known.ends))),
    )
    masks = outage_masks(columns, sources, random) if method.withholds else np.ones((1, len(columns)), np.float32)
    weights, passes = fit(examples, method, masks, random, progress or (lambda done, total: None))
    widening, correlation = _calibrate(method, weights, examples, rows, random)
    design = Design(
        recipe=recipe,
        method=method,
        sources=sources,
        units=units,
        limits=geography.limits["pm25"],
        all_regions=list(geography.regions),
        columns=columns,
        expected=chosen.expected,
        facts={
            "first_window": format_time(first),
            "last_window": format_time(last),
            "rows": len(inputs),
            "left_out": chosen.left_out,
            "caught_up": {model: bool(last - time >= CATCH_UP) for model, time in (changed or {}).items()},
        },
    )
    arrays = {"rows": np.bincount(examples.network), "epochs": passes, "widening": widening, "correlation": correlation}
    return Forecaster(design, {**weights, **arrays})


def _issues(
    first: pd.Timestamp, last: pd.Timestamp, recipe: Recipe, rows_each: int, random: np.random.Generator
) -> pd.DatetimeIndex:
    """Every issue, or where they are too many, the last half-year's and a sample of the rest."""
    issues = issues_between(first, last)
    if recipe.most_rows is None:
        return issues
    rank = random.random(len(issues)) * (issues < last - 182 * DAY)
    return issues[np.sort(np.argsort(rank, kind="stable")[: recipe.most_rows // rows_each])]


def _fold(ends: pd.DatetimeIndex) -> NDArray[np.intp]:
    """Which of the seven weeks between two held-out weeks each window is in."""
    return to_seconds(day_of(ends)) // (7 * 86400) % EVERY_WEEKS - 1


def _importance(known: Situation) -> NDArray:
    importance = 0.5 ** np.asarray((known.issues[-1] - known.issues) / DAY / X["half"])
    return importance


def _normalised(weights: NDArray) -> NDArray[np.float32]:
    return (weights / weights.mean()).astype(np.float32)


def _calibrate(recipe: Recipe, weights: Weights, examples, rows: NDArray[np.bool_], random) -> tuple[NDArray, NDArray]:
    """From members' errors on the weeks that they left out: how much wider each lead's forecast must be, and how
    alike the errors of neighbouring windows are."""
    if recipe.head == "value":
        return np.ones(rows.shape[2], np.float32), np.ones(WINDOWS_A_DAY)
    sampled = np.broadcast_to((random.random(len(rows)) < CALIBRATION_ROWS / rows.sum())[:, None, None], rows.shape)
    picked = np.flatnonzero(sampled[rows] & (examples.fold < recipe.members))
    raw = member_outputs(recipe, weights, examples.inputs[picked], examples.network[picked])
    raw = raw[examples.fold[picked], np.arange(len(picked))]
    chances = np.exp(log_chances(np, recipe, raw, examples.level[picked]))
    edges, cells = np.array(recipe.edges), np.flatnonzero(rows)[picked]
    mean, deviation = classes.moments(chances, classes.logged(edges))
    errors = np.full(rows.shape, np.nan)
    errors.flat[cells] = (classes.logged(examples.pm25[picked]) - mean) / deviation
    by_lead = errors.reshape(-1, rows.shape[2])
    widening = np.nanquantile(abs(by_lead), 0.8, axis=0) / 1.2816
    lags = [pd.Series(by_lead[:, lag:].ravel()).corr(pd.Series(by_lead[:, :-lag].ravel())) for lag in range(1, 4)]
    return widening.astype(np.float32), np.array([1, *lags])
