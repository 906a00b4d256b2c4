"""From a history to a forecaster."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from forecasters.holdout import held_out
from forecasters.regional import selection
from forecasters.regional.calibration import calibrate
from forecasters.regional.drift import monthly_means
from forecasters.regional.encoding import Column, encode
from forecasters.regional.examples import examples_of
from forecasters.regional.features import FEATURES
from forecasters.regional.forecaster import Design, Forecaster, network_numbers, run_ages
from forecasters.regional.history import History
from forecasters.regional.network import first_weights, wiring
from forecasters.regional.recipes import RECIPES, Recipe
from forecasters.regional.runs import REACH
from forecasters.regional.situation import Situation, Sources
from forecasters.regional.withholding import outage_masks
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.windows import DAY, ISSUE_HOURS, format_time, issues_between, to_korean

log = logging.getLogger(__name__)

# How much history is worth loading: older data costs time and describes other emissions.
TRAINING_SPAN = 6 * 365 * DAY
# The days of a model's new behaviour that the networks need in order to have caught up with it.
CATCH_UP = 30 * DAY
RECENT = 60 * DAY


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
    method = RECIPES[recipe] if epochs is None else replace(RECIPES[recipe], epochs=epochs)
    sources = _sources(history, geography, windows, weather_models, chemistry_models, changed or {})
    regions, random = list(sources.regions), np.random.default_rng(seed)
    measured = history.measured_table(regions).dropna(how="all")
    first, last = measured.index[[0, -1]]
    known = Situation(history, _issues(first, last, method, len(regions) * windows, random), sources)
    targets = measured.reindex(known.ends).to_numpy(np.float32).reshape(-1, windows, len(regions)).swapaxes(1, 2)
    has_target = np.isfinite(targets) & np.isfinite(known.level)
    rows = has_target & ~known.by_target(held_out(known.ends))
    units = [geography.regions[region].area if method.pooled else region for region in regions]

    chosen = selection.select(FEATURES[method.features](known), known, has_target.any(axis=-1))
    for name, fault in chosen.left_out.items():
        log.info("Training without %s: %s.", name, fault)
    columns = [Column.of(feature, standardise=method.features == "default") for feature in chosen.features]
    design = Design(
        recipe=recipe,
        method=method,
        sources=sources,
        units=units,
        limits=geography.limits["pm25"],
        all_regions=list(geography.regions),
        columns=columns,
        expected=chosen.expected,
        monthly_means=monthly_means(chosen.features, columns, known.issues),
        usual_ages=_usual_ages(known),
        facts={
            "first_window": format_time(first),
            "last_window": format_time(last),
            "rows": int(rows.sum()),
            "left_out": chosen.left_out,
            "caught_up": {model: bool(last - time >= CATCH_UP) for model, time in (changed or {}).items()},
        },
    )
    # A region that no longer gets an input still teaches the others with what it had.
    inputs = encode(chosen.features, columns, {name: [True] for name in chosen.expected}, rows).inputs
    examples = examples_of(known, rows, inputs, targets, network_numbers(known, units))
    del chosen, known

    from forecasters.regional.fitting import fit

    masks = outage_masks(columns, sources, random) if method.withholds else np.ones((1, len(columns)), np.float32)
    counts = np.bincount(examples.network)
    weights = first_weights(method, len(counts), len(columns), random) | wiring(method, columns)
    weights, passes = fit(examples, method, weights, masks, random, progress)
    calibration = calibrate(method, weights, examples, rows, random)
    return Forecaster(design, {**weights, **calibration, "rows": counts, "epochs": passes})


def _sources(
    history: History,
    geography: Geography,
    windows: int,
    weather_models: Sequence[str],
    chemistry_models: Sequence[str],
    changed: Mapping[str, pd.Timestamp],
) -> Sources:
    regions = selection.regions_with_history(history, geography)
    return Sources(
        windows=windows,
        regions={key: (geography.regions[key].latitude, geography.regions[key].longitude) for key in regions},
        upwind_stations=sorted(history.upwind["station"].to_numpy().tolist()),
        upwind_points=sorted(set(history.runs["region"].unique()) - set(geography.regions)),
        weather_models=list(dict.fromkeys(weather_models)) or selection.weather_model_of(history.runs, regions),
        chemistry_models=list(dict.fromkeys(chemistry_models)) or selection.chemistry_model_of(history.runs, regions),
        changed={model: time.isoformat() for model, time in changed.items()},
    )


def _issues(
    first: pd.Timestamp, last: pd.Timestamp, recipe: Recipe, rows_each: int, random: np.random.Generator
) -> pd.DatetimeIndex:
    """Every issue, or where they are too many, the last half-year's and a sample of the rest."""
    issues = issues_between(first, last)
    if recipe.most_rows is None:
        return issues
    rank = random.random(len(issues)) * (issues < last - 182 * DAY)
    return issues[np.sort(np.argsort(rank, kind="stable")[: recipe.most_rows // rows_each])]


def _usual_ages(known: Situation) -> dict[str, list[float]]:
    """For each model and issue hour, the age that nine in ten of the recent issues' runs did not pass."""
    usual = {}
    for name, ages in run_ages(known).items():
        ages = pd.DataFrame(ages[..., 0], index=known.issues).min(axis=1).dropna()
        ages = ages[ages.index > ages.index.max() - RECENT]
        by_hour = ages.groupby(to_korean(pd.DatetimeIndex(ages.index)).hour).quantile(0.9, interpolation="higher")
        usual[name] = by_hour.reindex(ISSUE_HOURS, fill_value=REACH).tolist()
    return usual
