"""What is known at each of some issues, and the features that are made of it."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecasters.regional.classes import LOG_OFFSET
from forecasters.regional.history import History
from forecasters.regional.runs import Runs
from forecasters.regional.series import MONTH, Series
from ingest.vocabulary.windows import WINDOW, lead_end

PM25, POLLUTION, NEIGHBOURS, UPWIND = "recent PM2.5", "other pollutants", "neighbouring regions", "upwind stations"
OBSERVED_WEATHER, WEATHER_MODEL, CHEMISTRY_MODEL = "observed weather", "weather model", "chemistry model"
GROUPS = (PM25, POLLUTION, NEIGHBOURS, UPWIND, OBSERVED_WEATHER, WEATHER_MODEL, CHEMISTRY_MODEL)
CONCENTRATIONS = (PM25, CHEMISTRY_MODEL)

# Added to a skewed variable before its logarithm is taken, which would otherwise magnify the noise near zero.
FLOORS = {"pm25": LOG_OFFSET, "pm10": 8, "o3": 0.005, "no2": 0.003, "co": 0.05, "so2": 0.001}
FLOORS |= {"rain": 0.5, "mixing_height": 50}


@dataclass(frozen=True)
class Feature:
    name: str
    values: NDArray
    """Broadcastable to (issue, region, lead); NaN where unknown."""

    needs: tuple[str, ...] = ()
    """The inputs that it is made of. An input is present wherever the first feature to name it first is."""

    group: str = ""

    memory: float | None = None
    """The leads over which it fades. Without fading, networks use today's state to recognise a day of training."""

    gain: float = 1
    """Its standard deviation as the networks get it. The smaller, the more evidence they need to lean on it."""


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
    def __init__(self, history: History, issues: pd.DatetimeIndex, sources: Sources) -> None:
        self.history, self.issues, self.sources = history, issues, sources
        self.regions = list(sources.regions)
        self.leads = np.arange(1, sources.windows + 1)
        self.shape = (len(issues), len(self.regions), sources.windows)
        self._last_windows = lead_end(issues, 0)
        self._runs: dict[tuple[str, bool], Runs] = {}

    def observed(self, variable: str) -> Series:
        return Series.of(self.history.inputs.get(variable), self.regions, self._last_windows, WINDOW)

    def tamed(self, variable: str) -> Series:
        return self.observed(variable).mapped(partial(tamed, variable))

    def runs(self, model: str, *, upwind: bool = False) -> Runs:
        if (model, upwind) not in self._runs:
            places = self.sources.upwind_points if upwind else self.regions
            self._runs[model, upwind] = Runs(self.history.runs, model, places, self.issues)
        return self._runs[model, upwind]

    @cached_property
    def pm25(self) -> Series:
        return self.tamed("pm25")

    @cached_property
    def level(self) -> NDArray[np.float32]:
        """The mean of the last four weeks' logged PM2.5. Forecasts are made relative to it."""
        return self.pm25.mean(MONTH)

    @cached_property
    def ends(self) -> pd.DatetimeIndex:
        """The end of every target window, issue by issue."""
        return pd.DatetimeIndex((self._last_windows.to_numpy()[:, None] + self.leads * WINDOW).ravel())

    def by_target(self, values: NDArray | pd.Index) -> NDArray:
        """Shape what is listed like `ends`."""
        return np.asarray(values).reshape(len(self.issues), 1, -1)


def tamed(variable: str, values: NDArray) -> NDArray:
    """Skewed variables in logarithms."""
    return np.log(np.maximum(values, 0) + np.float32(FLOORS[variable])) if variable in FLOORS else values


def marker(condition: NDArray) -> NDArray:
    """A feature that never varies reaches the networks as 1 where it is known and 0 elsewhere."""
    return np.where(condition, np.float32(1), np.float32("nan"))
