"""The features that come from model runs. Each model has inputs of its own, so none can stand in for another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional.classes import logged
from forecasters.regional.runs import Runs
from forecasters.regional.series import MONTH
from forecasters.regional.situation import CHEMISTRY_MODEL, WEATHER_MODEL, Feature, Situation, marker, tamed
from ingest.vocabulary.variables import FORECAST_WEATHER

# Heights of pressure levels repeat what pressure and temperature say, and models disagree on their datum.
FIELDS = tuple(variable for variable in FORECAST_WEATHER if not variable.startswith("height"))
# As they stand these tell the season, so they are only checked; the networks get their changes and anomalies.
SEASONAL = ("temperature", "temperature_850", "temperature_925", "dew_point", "pressure")
# The windows on either side of a target that features read.
BEFORE, AFTER = 4, 2


def chemistry_input(model: str) -> str:
    return f"{model} chemistry"


def weather_input(model: str) -> str:
    return f"{model} weather"


def chemistry_features(known: Situation, model: str) -> Iterator[Feature]:
    """Mostly departures from the model's own last four weeks, in which its bias cancels however that drifts."""
    runs, name = known.runs(model), chemistry_input(model)
    past = runs.past("pm25").mapped(logged)
    course = _Course.of(known, runs, "pm25")
    # A model's first runs have no past to be judged against.
    usual = _or(past.mean(MONTH), known.level)
    own = {
        "": course.at(0) - usual,
        " before": course.at(0) - course.at(-1),
        " after": course.at(1) - course.at(0),
        " around": course.mean(-2, 2) - usual,
        " day before": course.mean(-4, -1) - usual,
        " since the issue": course.since_issue() - usual,
        " unlogged": np.exp(np.minimum(course.mean(-1, 1) - usual, 5)),
        " uncorrected": course.mean(-1, 1) - known.level,
        " uncorrected since the issue": course.since_issue() - known.level,
        " first window": course.at(0)[..., :1] - usual,
        " last window": past.mean(1) - usual,
        " last day": past.mean(4) - usual,
        " last week": past.mean(28) - usual,
        " bias": usual - known.level,
        **_about_runs(known, model),
    }
    for label, values in own.items():
        yield Feature(name + label, values, (name,), CHEMISTRY_MODEL)
    if points := known.sources.upwind_points:
        upwind = known.runs(model, upwind=True)
        anomaly = _Course.of(known, upwind, "pm25").mean(-4, -1) - upwind.past("pm25").mapped(logged).mean(MONTH)
        for index, point in enumerate(points):
            yield Feature(f"{model} at {point}", anomaly[:, [index]], (f"{model} at {point}", name), CHEMISTRY_MODEL)


def weather_features(known: Situation, model: str) -> Iterator[Feature]:
    runs, name = known.runs(model), weather_input(model)
    courses = {variable: _Course.of(known, runs, variable) for variable in FIELDS}
    covered = np.any([np.isfinite(course.at(0)) for course in courses.values()], axis=0)
    for label, values in {"": marker(covered), **_about_runs(known, model)}.items():
        yield Feature(name + label, values, (name,), WEATHER_MODEL)
    for label, values, variables in chain(_fields(runs, courses), _winds(courses)):
        needs = (*(f"{model} {variable}" for variable in variables), name)
        yield Feature(f"{model} {label}", values, needs, WEATHER_MODEL, gain=float(label not in SEASONAL))


def _fields(runs: Runs, courses: dict[str, "_Course"]) -> Iterator[tuple[str, NDArray, list[str]]]:
    """A label, the values, and the variables that they are made of."""
    for variable, course in courses.items():
        yield variable, course.at(0), [variable]
    for variable in ("temperature", "pressure", "temperature_850", "humidity"):
        course = courses[variable]
        yield f"{variable} change", course.at(0) - course.at(-4), [variable]
        yield f"{variable} anomaly", course.mean(-3, 0) - runs.past(variable).mean(MONTH), [variable]
    for variable in ("rain", "mixing_height", "wind_u", "wind_v", "wind_u_850", "wind_v_850"):
        yield f"{variable} day before", courses[variable].mean(-4, -1), [variable]
    yield "rain before", courses["rain"].at(-1), ["rain"]
    yield "rain since the issue", courses["rain"].since_issue(), ["rain"]
    for aloft in ("temperature_925", "temperature_850"):
        yield f"{aloft} over the ground's", courses[aloft].at(0) - courses["temperature"].at(0), [aloft, "temperature"]


def _winds(courses: dict[str, "_Course"]) -> Iterator[tuple[str, NDArray, list[str]]]:
    for level in ("", "_925", "_850"):
        parts = [f"wind_u{level}", f"wind_v{level}"]
        speed = _Course(np.log1p(np.hypot(*(courses[part].values for part in parts))))
        yield f"wind speed{level}", speed.at(0), parts
        yield f"wind speed{level} since the issue", speed.since_issue(), parts
    # Where the last day's air came from, at the height at which haze crosses the sea.
    parts = ["wind_u_925", "wind_v_925"]
    east, north = (courses[part].mean(-3, 0) for part in parts)
    run = np.hypot(east, north) + 1
    east, north = east / run, north / run
    transport = {"east": east, "north": north, "diagonal": east * north, "axis": east**2 - north**2, "run": np.log(run)}
    for label, values in transport.items():
        yield f"transport {label}", values, parts


def _about_runs(known: Situation, model: str) -> dict[str, NDArray]:
    about = {" age": np.log1p(known.runs(model).age(known.leads))}
    if changed := known.sources.changed.get(model):
        # The networks can tell a model's old behaviour from its new one, and still learn from both.
        about[" since its change"] = marker(known.issues >= pd.Timestamp(changed))[:, None, None] * np.ones_like(
            known.leads
        )
    return about


def _or(values: NDArray, otherwise: NDArray) -> NDArray:
    return np.where(np.isnan(values), otherwise, values)


@dataclass(frozen=True)
class _Course:
    """A forecast variable in the windows around each target."""

    values: NDArray

    @classmethod
    def of(cls, known: Situation, runs: Runs, variable: str) -> Self:
        return cls(tamed(variable, runs.at(variable, np.arange(1 - BEFORE, len(known.leads) + AFTER + 1))))

    def at(self, offset: int) -> NDArray:
        """Where the runs do not reach, the target's own value stands."""
        shifted = self.values[..., BEFORE + offset : self.values.shape[-1] - AFTER + offset]
        return _or(shifted, self.at(0)) if offset else shifted

    def mean(self, first: int, last: int) -> NDArray:
        return np.mean([self.at(offset) for offset in range(first, last + 1)], axis=0)

    def since_issue(self) -> NDArray:
        sums = np.cumsum(self.at(0), axis=-1)
        return sums / np.arange(1, sums.shape[-1] + 1, dtype=np.float32)
