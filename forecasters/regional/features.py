"""What the networks are told. Training and forecasting both build their inputs here, for many issues at once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forecasters.regional.classes import logged
from forecasters.regional.run_features import chemistry_features, chemistry_input, weather_features
from forecasters.regional.series import MONTH, Series
from forecasters.regional.situation import (
    CHEMISTRY_MODEL,
    NEIGHBOURS,
    OBSERVED_WEATHER,
    PM25,
    POLLUTION,
    UPWIND,
    WEATHER_MODEL,
    Feature,
    Situation,
    marker,
)
from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.variables import FORECAST_WEATHER, OBSERVED, POLLUTANTS, WEATHER
from ingest.vocabulary.windows import HOUR, cutoff, to_korean, to_seconds

NEIGHBOUR_KM = 80
# The features that the networks treat apart.
LEAD, LEVEL, EARLY, FIRST_LEAD = "lead", "pm25 level", ", early leads", "first lead after a known window"
# In leads. Air that is upwind today arrives tomorrow or the day after.
MEMORY, UPWIND_MEMORY = 3, 12
# The gain of features that change so slowly that a few years hold only a few examples.
SLOW = 0.3


def default_features(known: Situation) -> Iterator[Feature]:
    """Each input comes with a marker of its presence, so that a missing one is not taken for an average one."""
    marked = set()
    for feature in _unmarked(known):
        fades = feature.needs and feature.values.shape[-1] == 1 and not feature.memory
        yield replace(feature, memory=UPWIND_MEMORY if feature.group == UPWIND else MEMORY) if fades else feature
        if len(feature.needs) == 1 and feature.needs not in marked:
            marked.add(feature.needs)
            yield Feature(f"has {feature.needs[0]}", marker(np.isfinite(feature.values)), feature.needs, feature.group)


def _unmarked(known: Situation) -> Iterator[Feature]:
    yield from _calendar(known)
    yield from _recent_pm25(known)
    yield from _neighbours(known)
    yield from _other_observations(known)
    yield from _upwind_stations(known)
    for model in known.sources.chemistry_models:
        yield from chemistry_features(known, model)
    for model in known.sources.weather_models:
        yield from weather_features(known, model)


def paper_features(known: Situation) -> Iterator[Feature]:
    """The last complete window's observations, the target window's forecast fields and twelve month memberships."""
    for variable in OBSERVED:
        group = PM25 if variable == "pm25" else POLLUTION if variable in POLLUTANTS else OBSERVED_WEATHER
        yield Feature(variable, known.observed(variable).mean(1), (variable,), group)
    for model in known.sources.chemistry_models[:1]:
        name = chemistry_input(model)
        yield Feature(name, known.runs(model).at("pm25", known.leads), (name,), CHEMISTRY_MODEL)
    for model in known.sources.weather_models[:1]:
        for variable in FORECAST_WEATHER:
            name = f"{model} {variable}"
            yield Feature(name, known.runs(model).at(variable, known.leads), (name,), WEATHER_MODEL)
    target = to_korean(known.ends - HOUR)
    day, month = known.by_target(target.day), known.by_target(target.month)
    own = np.where(day < 15, (day + 13) / 28, 1.5 - day / 30)
    other = np.where(day < 15, month - 2, month) % 12 + 1
    for number in range(1, 13):
        yield Feature(f"month {number}", (month == number) * own + (other == number) * (1 - own))


def _calendar(known: Situation) -> Iterator[Feature]:
    target = to_korean(known.ends - HOUR)
    season = known.by_target(target.day_of_year) * (2 * np.pi / 365.25)
    yield Feature("season sine", np.sin(season), gain=SLOW)
    yield Feature("season cosine", np.cos(season), gain=SLOW)
    # Emissions fall over the years. Past its training range a feature stays at the edge, so no trend is extended.
    yield Feature("year", (to_seconds(known.issues) / (365.25 * 86400))[:, None, None])
    yield Feature("weekend", marker(known.by_target(target.day_of_week >= 5)))
    for quarter in range(4):
        yield Feature(f"quarter {quarter} of the day", marker(known.by_target(target.hour // 6 == quarter)))
    yield Feature(LEAD, np.log(known.leads))
    for region in known.regions:
        yield Feature(f"in {region}", marker(np.array(known.regions)[:, None] == region))


def _recent_pm25(known: Situation) -> Iterator[Feature]:
    pm25, level = known.pm25, known.level
    last = pm25.mean(1)
    hours = Series.of(known.history.hours.get("pm25"), known.regions, cutoff(known.issues), HOUR).mapped(logged)
    newest = [
        Feature("pm25", last - level, ("pm25",), PM25),
        Feature("pm25 trend", last - pm25.mean(1, 1), ("pm25",), PM25),
        Feature("latest hours", hours.mean(2) - level, ("latest hours",), PM25),
        Feature("latest hours' trend", hours.mean(1) - hours.mean(6, 2), ("latest hours",), PM25),
    ]
    yield from newest
    # The first leads follow these far more closely than later ones do.
    yield from (replace(feature, name=feature.name + EARLY, memory=1, gain=4) for feature in newest)
    yield Feature(FIRST_LEAD, marker(known.leads == 1), ("pm25",), PM25)
    yield Feature("latest hour's change", hours.mean(1) - hours.mean(1, 1), ("latest hours",), PM25)
    yield Feature("pm25 last day", pm25.mean(4) - level, ("pm25",), PM25)
    yield Feature("pm25 day before", pm25.mean(4, 4) - level, ("pm25",), PM25)
    yield Feature("pm25 last week", pm25.mean(28) - level)
    yield Feature(LEVEL, level, gain=SLOW)


def _neighbours(known: Situation) -> Iterator[Feature]:
    latitude, longitude = np.array(list(known.sources.regions.values())).T
    near = np.exp(-distances_km(latitude, longitude, latitude, longitude) / NEIGHBOUR_KM)
    np.fill_diagonal(near, 0)
    # Haze mostly crosses Korea from the north-west.
    north_west = near * ((latitude - longitude)[None] > (latitude - longitude)[:, None])
    last = known.pm25.mean(1)
    anomaly, trend = last - known.level, last - known.pm25.mean(1, 1)
    for name, weights, values in (("", near, anomaly), (" trend", near, trend), (" north-west", north_west, anomaly)):
        with np.errstate(invalid="ignore"):
            mean = (weights @ np.nan_to_num(values)) / (weights @ np.isfinite(values))
        yield Feature(f"neighbours{name}", mean, ("neighbours",), NEIGHBOURS)


def _other_observations(known: Situation) -> Iterator[Feature]:
    for variable in POLLUTANTS[1:]:
        series = known.tamed(variable)
        last, day, month = series.mean(1), series.mean(4), series.mean(MONTH)
        yield Feature(variable, last - month, (variable,), POLLUTION)
        yield Feature(f"{variable} last day", day - month, (variable,), POLLUTION)
    for variable in WEATHER:
        series = known.tamed(variable)
        last, day = series.mean(1), series.mean(4)
        usual = series.mean(MONTH) if variable in ("temperature", "dew_point", "pressure") else 0
        yield Feature(variable, last - usual, (variable,), OBSERVED_WEATHER)
        yield Feature(f"{variable} against the day", last - day, (variable,), OBSERVED_WEATHER)


def _upwind_stations(known: Situation) -> Iterator[Feature]:
    stations = known.sources.upwind_stations
    series = Series.of(known.history.upwind, stations, cutoff(known.issues), HOUR).mapped(logged)
    usual = series.mean(MONTH * 6)
    for label, hours, back in (("", 6, 0), (" last day", 18, 6), (" day before", 24, 24)):
        anomaly = series.mean(hours, back) - usual
        for index, station in enumerate(stations):
            yield Feature(f"upwind {station}{label}", anomaly[:, [index]], (f"upwind {station}",), UPWIND)


FEATURES = {"default": default_features, "paper": paper_features}
