"""The forecasts that need no training, which the networks have to beat."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecasters.regional import classes
from forecasters.regional.history import History
from forecasters.regional.rows import Outlook, Spread, forecast_rows
from forecasters.regional.run_features import chemistry_input
from forecasters.regional.runs import Runs
from forecasters.regional.selection import chemistry_model_of
from forecasters.regional.series import Series
from forecasters.verification.cases import WINDOWS_A_DAY
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.windows import HOUR, WINDOW, lead_end, to_korean


class Baseline(ABC):
    reason: str

    def __init__(self, geography: Geography, windows: int) -> None:
        self._geography, self._regions, self._leads = geography, list(geography.regions), np.arange(1, windows + 1)

    def forecast(self, history: History, issues: pd.DatetimeIndex) -> pd.DataFrame:
        return forecast_rows(self._outlook(history, issues), history, self._geography.limits["pm25"])

    def reasons(self, history: History, issue: pd.Timestamp) -> dict[str, str]:
        """Why each region without a forecast has none."""
        values = self._outlook(history, pd.DatetimeIndex([issue])).pm25[0]
        return {region: self.reason for region, one in zip(self._regions, values, strict=True) if np.isnan(one).all()}

    @abstractmethod
    def _outlook(self, history: History, issues: pd.DatetimeIndex) -> Outlook: ...


class Persistence(Baseline):
    """The last complete window, repeated. Where it is missing, the latest of the last day stands and says so."""

    reason = "no PM2.5 in the last day"

    def _outlook(self, history: History, issues: pd.DatetimeIndex) -> Outlook:
        series = Series.of(history.inputs.get("pm25"), self._regions, lead_end(issues, 0), WINDOW)
        latest = last = series.mean(1)
        for back in range(1, WINDOWS_A_DAY):
            latest = np.where(np.isnan(latest), series.mean(1, back), latest)
        return Outlook(issues, self._regions, latest.repeat(len(self._leads), axis=2), None, {"pm25": np.isnan(last)})


class RawNwp(Baseline):
    """The chemistry model's own PM2.5. A later model in the list serves where an earlier one is named as missing."""

    reason = "no run of a chemistry model"

    def __init__(self, geography: Geography, windows: int, models: Sequence[str] = ()) -> None:
        super().__init__(geography, windows)
        self._models = models

    def _outlook(self, history: History, issues: pd.DatetimeIndex) -> Outlook:
        pm25, lacking = np.full((len(issues), len(self._regions), len(self._leads)), np.nan), {}
        for model in self._models or chemistry_model_of(history.runs, self._regions):
            runs = Runs(history.runs, model, self._regions, issues)
            pm25 = np.where(np.isnan(pm25), np.maximum(runs.at("pm25", self._leads), 0), pm25)
            lacking[chemistry_input(model)] = np.isnan(pm25)
        return Outlook(issues, self._regions, pm25, None, lacking)


class Climatology(Baseline):
    """What each region measured in the same calendar month of a history: its mean and its classes' frequencies."""

    reason = "no PM2.5 history for this month"

    def __init__(self, geography: Geography, windows: int, history: History) -> None:
        super().__init__(geography, windows)
        table = history.measured_table(self._regions)
        months = _month(pd.DatetimeIndex(table.index))
        self._edges = np.array(classes.OPEN_EDGES)
        self._means = table.groupby(months).mean().reindex(range(12)).to_numpy()
        window, region = np.nonzero(table.notna())
        counts = np.zeros((12, len(self._regions), len(self._edges) - 1))
        np.add.at(counts, (months[window], region, classes.class_of(table.to_numpy()[window, region], self._edges)), 1)
        self._chances = counts / np.where(np.isnan(self._means), np.nan, counts.sum(axis=-1))[..., None]
        anomalies = pd.Series((table.to_numpy() - self._means[months]).ravel(order="F"))
        self._correlation = np.array([anomalies.autocorr(lag) for lag in range(WINDOWS_A_DAY)])

    def _outlook(self, history: History, issues: pd.DatetimeIndex) -> Outlook:
        months = np.stack([_month(lead_end(issues, lead)) for lead in self._leads.tolist()], axis=1)
        spread = Spread(self._chances[months].swapaxes(1, 2), self._edges, self._correlation)
        return Outlook(issues, self._regions, self._means[months].swapaxes(1, 2), spread)


def _month(ends: pd.DatetimeIndex) -> np.ndarray:
    """Counted from 0."""
    return to_korean(ends - HOUR).month.to_numpy() - 1
