"""What the networks are told. Training and forecasting both build their inputs here, for many issues at once."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional.classes import LOG_OFFSET, logged
from forecasters.regional.history import MONTH, History
from forecasters.regional.runs import Runs
from forecasters.regional.series import Series
from ingest.vocabulary.distances import distances_km
from ingest.vocabulary.variables import FORECAST_WEATHER, OBSERVED, POLLUTANTS, WEATHER
from ingest.vocabulary.windows import HOUR, WINDOW, lead_end, to_korean

PM25, POLLUTION, NEIGHBOURS, UPWIND = "recent PM2.5", "other pollutants", "neighbouring regions", "upwind stations"
OBSERVED_WEATHER, WEATHER_MODEL, CHEMISTRY_MODEL = "observed weather", "weather model", "chemistry model"
GROUPS = (PM25, POLLUTION, NEIGHBOURS, UPWIND, OBSERVED_WEATHER, WEATHER_MODEL, CHEMISTRY_MODEL)

# Near each pollutant's detection limit, so that a logarithm does not magnify noise.
FLOORS = {"pm25": LOG_OFFSET, "pm10": 8, "o3": 0.005, "no2": 0.003, "co": 0.05, "so2": 0.001}
NEIGHBOUR_KM = 80
# The leads of a run that features read: a day before the first target to a day after the last.
BEFORE, AFTER = 4, 2


@dataclass(frozen=True)
class Feature:
    name: str
    values: NDArray
    """Broadcastable to (issue, region, lead); NaN where unknown."""

    needs: tuple[str, ...] = ()
    """The inputs that it is made of. An input is present wherever the first feature to name it first is."""

    group: str = ""


@dataclass(frozen=True)
class Sources:
    """Where the inputs of one set of networks come from."""

    windows: int
    regions: dict[str, tuple[float, float]]
    """The latitude and longitude of each region that is forecast."""

    upwind_stations: list[str]
    upwind_points: list[str]
    weather_models: list[str]
    chemistry_models: list[str]
    changed: dict[str, str]
    """When each model's behaviour last changed, if it did."""


class Situation:
    """What is known at each of some issues."""

    def __init__(self, history: History, issues: pd.DatetimeIndex, sources: Sources) -> None:
        self.history, self.issues, self.sources = history, issues, sources
        self.regions = list(sources.regions)
        self.leads = np.arange(1, sources.windows + 1)
        self.shape = (len(issues), len(self.regions), sources.windows)
        self._runs: dict[tuple[str, bool], Runs] = {}

    def observed(self, variable: str) -> Series:
        return Series.of_windows(self.history.inputs.get(variable), self.regions, self.issues)

    def tamed(self, variable: str) -> Series:
        return self.observed(variable).mapped(partial(_tamed, variable))

    def runs(self, model: str, *, upwind: bool = False) -> Runs:
        if (model, upwind) not in self._runs:
            rows = self.history.runs[self.history.runs["model"] == model]
            places = self.sources.upwind_points if upwind else self.regions
            self._runs[model, upwind] = Runs(rows, places, self.issues, MONTH)
        return self._runs[model, upwind]

    @cached_property
    def pm25(self) -> Series:
        return self.tamed("pm25")

    @cached_property
    def level(self) -> NDArray[np.float32]:
        """The last four weeks' PM2.5, logged. Forecasts are made relative to it."""
        return self.pm25.mean(MONTH)

    @cached_property
    def ends(self) -> pd.DatetimeIndex:
        """The end of every target window, issue by issue."""
        return pd.DatetimeIndex((lead_end(self.issues, 0).to_numpy()[:, None] + self.leads * WINDOW).ravel())

    def by_target(self, values: NDArray | pd.Index) -> NDArray:
        """Shape what is listed like `ends`."""
        return np.asarray(values).reshape(len(self.issues), 1, -1)


def default_features(known: Situation) -> Iterator[Feature]:
    """Each input comes with a marker of its presence, so that a missing one is not taken for an average one."""
    marked = set()
    for feature in _unmarked(known):
        yield feature
        if len(feature.needs) == 1 and feature.needs not in marked:
            marked.add(feature.needs)
            yield Feature(f"has {feature.needs[0]}", _marker(np.isfinite(feature.values)), feature.needs, feature.group)


def _unmarked(known: Situation) -> Iterator[Feature]:
    yield from _calendar(known)
    yield from _recent_pm25(known)
    yield from _neighbours(known)
    yield from _other_observations(known)
    yield from _upwind_stations(known)
    for model in known.sources.chemistry_models:
        yield from _chemistry_model(known, model)
    for model in known.sources.weather_models:
        yield from _weather_model(known, model)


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


def chemistry_input(model: str) -> str:
    return f"{model} chemistry"


def weather_input(model: str) -> str:
    return f"{model} weather"


def _marker(condition: NDArray) -> NDArray:
    """A feature that never varies reaches the networks as 1 where it is known and 0 elsewhere."""
    return np.where(condition, np.float32(1), np.float32("nan"))


def _calendar(known: Situation) -> Iterator[Feature]:
    target = to_korean(known.ends - HOUR)
    season = known.by_target(target.day_of_year) * (2 * np.pi / 365.25)
    yield Feature("season sine", np.sin(season))
    yield Feature("season cosine", np.cos(season))
    yield Feature("half-year sine", np.sin(2 * season))
    yield Feature("half-year cosine", np.cos(2 * season))
    yield Feature("weekend", _marker(known.by_target(target.day_of_week >= 5)))
    for quarter in range(4):
        yield Feature(f"quarter {quarter} of the day", _marker(known.by_target(target.hour // 6 == quarter)))
    yield Feature("lead", np.log(known.leads))
    yield Feature("first lead", _marker(known.leads == 1))
    for region in known.regions:
        yield Feature(f"in {region}", _marker(np.array(known.regions)[:, None] == region))


def _recent_pm25(known: Situation) -> Iterator[Feature]:
    pm25, level = known.pm25, known.level
    last = pm25.mean(1)
    yield Feature("pm25", last - level, ("pm25",), PM25)
    yield Feature("pm25 trend", last - pm25.mean(1, 1), ("pm25",), PM25)
    yield Feature("pm25 last day", pm25.mean(4) - level, ("pm25",), PM25)
    yield Feature("pm25 day before", pm25.mean(4, 4) - level, ("pm25",), PM25)
    yield Feature("pm25 last week", pm25.mean(28) - level)
    yield Feature("pm25 level", level)
    hours = Series.of_hours(known.history.hours.get("pm25"), known.regions, known.issues).mapped(logged)
    latest, needs = hours.mean(1), ("latest hours",)
    yield Feature("latest hours", hours.mean(2) - level, needs, PM25)
    yield Feature("latest hour's trend", latest - hours.mean(1, 1), needs, PM25)
    yield Feature("latest hours' trend", latest - hours.mean(6, 2), needs, PM25)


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
    series = Series.of_hours(known.history.upwind, stations, known.issues).mapped(logged)
    usual = series.mean(MONTH * 6)
    for label, hours, back in (("", 6, 0), (" last day", 18, 6), (" day before", 24, 24)):
        anomaly = series.mean(hours, back) - usual
        for index, station in enumerate(stations):
            yield Feature(f"upwind {station}{label}", anomaly[:, [index]], (f"upwind {station}",), UPWIND)


def _chemistry_model(known: Situation, model: str) -> Iterator[Feature]:
    runs, name = known.runs(model), chemistry_input(model)
    past = Series(*runs.past("pm25")).mapped(logged)
    course = _Course(known, runs, "pm25")
    usual = past.mean(MONTH)
    # A model's first runs have no past to be judged against.
    usual = np.where(np.isnan(usual), known.level, usual)
    own = {
        "": course.at(0) - usual,
        " before": course.at(0) - course.at(-1),
        " after": course.at(1) - course.at(0),
        " around": course.mean(-2, 2) - usual,
        " day before": course.mean(-4, -1) - usual,
        " since the issue": course.since_issue() - usual,
        " last window": past.mean(1) - usual,
        " last day": past.mean(4) - usual,
        " last week": past.mean(28) - usual,
        " bias": usual - known.level,
        " age": np.log1p(runs.age(known.leads)),
        **_before_change(known, model),
    }
    for label, values in own.items():
        yield Feature(name + label, values, (name,), CHEMISTRY_MODEL)
    upwind = known.runs(model, upwind=True)
    anomaly = _Course(known, upwind, "pm25").mean(-4, -1) - Series(*upwind.past("pm25")).mapped(logged).mean(MONTH)
    for index, point in enumerate(known.sources.upwind_points):
        yield Feature(f"{model} at {point}", anomaly[:, [index]], (f"{model} at {point}", name), CHEMISTRY_MODEL)


def _weather_model(known: Situation, model: str) -> Iterator[Feature]:
    runs, name = known.runs(model), weather_input(model)
    # Heights of pressure levels repeat what pressure and temperature say, and models disagree on their datum.
    courses = {
        variable: _Course(known, runs, variable) for variable in FORECAST_WEATHER if not variable.startswith("height")
    }
    covered = np.any([np.isfinite(course.at(0)) for course in courses.values()], axis=0)

    def made_of(label: str, values: NDArray, *variables: str) -> Feature:
        needs = (*(f"{model} {variable}" for variable in variables), name)
        return Feature(f"{model} {label}", values, needs, WEATHER_MODEL)

    yield made_of("weather", _marker(covered))
    yield made_of("weather age", np.log1p(runs.age(known.leads)))
    for label, values in _before_change(known, model).items():
        yield made_of(f"weather{label}", values)
    for variable, course in courses.items():
        yield made_of(variable, course.at(0), variable)
    for variable in ("temperature", "pressure", "temperature_850", "humidity"):
        yield made_of(f"{variable} change", courses[variable].at(0) - courses[variable].at(-4), variable)
    for variable in ("rain", "mixing_height", "wind_u", "wind_v", "wind_u_850", "wind_v_850"):
        yield made_of(f"{variable} day before", courses[variable].mean(-4, -1), variable)
    yield made_of("rain before", courses["rain"].at(-1), "rain")
    yield made_of("rain since the issue", courses["rain"].since_issue(), "rain")
    for level in ("", "_925", "_850"):
        parts = f"wind_u{level}", f"wind_v{level}"
        speed = courses[parts[0]].speed(courses[parts[1]])
        yield made_of(f"wind speed{level}", speed.at(0), *parts)
        yield made_of(f"wind speed{level} since the issue", speed.since_issue(), *parts)
        if level:
            parts = f"temperature{level}", "temperature"
            yield made_of(f"stability{level}", courses[parts[0]].at(0) - courses[parts[1]].at(0), *parts)


def _before_change(known: Situation, model: str) -> dict[str, NDArray]:
    """Lets the networks tell a model's old behaviour from its new one, and still learn from both."""
    if model not in known.sources.changed:
        return {}
    return {" before its change": _marker(known.issues < pd.Timestamp(known.sources.changed[model]))[:, None, None]}


def _tamed(variable: str, values: NDArray) -> NDArray:
    """Skewed variables in logarithms."""
    floor = {**FLOORS, "rain": 0.5, "mixing_height": 50}.get(variable)
    return values if floor is None else np.log(np.maximum(values, 0) + np.float32(floor))


class _Course:
    """A forecast variable in the windows around each target."""

    def __init__(self, known: Situation, runs: Runs, variable: str) -> None:
        self._windows = known.sources.windows
        self._values = _tamed(variable, runs.at(variable, np.arange(1 - BEFORE, self._windows + AFTER + 1)))

    def at(self, offset: int) -> NDArray:
        """Where a run does not reach, the target's own value stands."""
        target = self._values[..., BEFORE : BEFORE + self._windows]
        if offset == 0:
            return target
        other = self._values[..., BEFORE + offset : BEFORE + offset + self._windows]
        return np.where(np.isnan(other), target, other)

    def mean(self, first: int, last: int) -> NDArray:
        return np.mean([self.at(offset) for offset in range(first, last + 1)], axis=0)

    def since_issue(self) -> NDArray:
        return np.cumsum(self.at(0), axis=-1) / np.arange(1, self._windows + 1, dtype=np.float32)

    def speed(self, northward: "_Course") -> "_Course":
        course = copy(self)
        course._values = np.log1p(np.hypot(self._values, northward._values))
        return course


FEATURES = {"default": default_features, "paper": paper_features}
