"""The forecasts of a version or of the baseline, as issues, audits and the gate need them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecasters.regional.baselines import Persistence, RawNwp
from forecasters.regional.forecaster import Forecaster, load_forecaster
from forecasters.regional.history import History
from ingest.vocabulary.regions import Geography
from ingest.vocabulary.windows import parse_time
from service.jobs.versions import registry_of, sound_versions
from service.settings import Settings

BASELINE = "baseline"


class Made(NamedTuple):
    version: str
    learned_until: pd.Timestamp
    caught_up: dict[str, pd.Timestamp]
    """The last declared change of each model that the version has caught up with."""
    forecaster: Forecaster
    rows: pd.DataFrame


def whole_forecast(forecaster: Forecaster, history: History, issues: pd.DatetimeIndex) -> pd.DataFrame:
    """A broken network leaves its rows out, so at the last issue each region must have all its windows or a reason."""
    rows = forecaster.forecast(history, issues)
    windows = rows.region[(rows.issued == issues[-1]) & (rows.period == "6h")].value_counts()
    short = {region for region in forecaster.regions if windows.get(region, 0) < forecaster.windows}
    unexplained = short and short - set(forecaster.reasons(history, issues[-1]))
    if unexplained or not np.isfinite(rows.select_dtypes(float)).all(axis=None):
        raise FloatingPointError("its forecasts are not all numbers")
    return rows


def live_forecasts(settings: Settings, history: History, issues: pd.DatetimeIndex, faults: list[str]) -> Made | None:
    """With the live version or, failing that, the last good one. `faults` is told of each that is passed over."""
    for stored in sound_versions(registry_of(settings), "forecast", faults):
        try:
            forecaster = load_forecaster(stored.arrays, stored.texts)
            until = parse_time(stored.manifest["data"]["end"])
            caught_up = {model: parse_time(time) for model, time in stored.manifest["caught_up"].items()}
            return Made(stored.version, until, caught_up, forecaster, whole_forecast(forecaster, history, issues))
        except Exception as error:  # Whatever is wrong with a version, issues must go out and a retrain must mend it.
            faults.append(f"{stored.version} failed with {error!r}; `dustcast train` replaces it.")
    return None


@dataclass(frozen=True)
class Baseline:
    """What is issued without a model: the raw chemistry model, else persistence."""

    geography: Geography
    windows: int
    chemistry_models: Sequence[str]

    def rivals(self, history: History, issues: pd.DatetimeIndex) -> dict[str, pd.DataFrame]:
        return {
            "persistence": Persistence(self.geography, self.windows).forecast(history, issues),
            "raw_nwp": RawNwp(self.geography, self.windows, self.chemistry_models).forecast(history, issues),
        }

    def forecast(self, history: History, issues: pd.DatetimeIndex) -> pd.DataFrame:
        """Each region takes the raw model, unless its runs end before half the leads and persistence is there."""
        rivals = self.rivals(history, issues)
        rows = pd.concat([each.assign(version=f"{BASELINE}:{name.replace('_', '-')}") for name, each in rivals.items()])
        rows = rows.reset_index(drop=True)
        leads = (rows.period == "6h").groupby([rows.issued, rows.region, rows.version]).transform("sum")
        preference = (rows.version != f"{BASELINE}:persistence") * (2 * (2 * leads >= self.windows) - 1)
        chosen = rows[preference == preference.groupby([rows.issued, rows.region]).transform("max")]
        order = chosen.region.map({region: place for place, region in enumerate(self.geography.regions)})
        return chosen.assign(order=order).sort_values(["issued", "order"], kind="stable").drop(columns="order")

    def reasons(self, history: History, issue: pd.Timestamp) -> dict[str, str]:
        return Persistence(self.geography, self.windows).reasons(history, issue)
