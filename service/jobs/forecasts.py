"""The forecasts of a version or of the baseline, as issues, audits and the gate need them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from forecasters.regional.baselines import Persistence, RawNwp
from forecasters.regional.history import History
from ingest.vocabulary.regions import Geography

BASELINE = "baseline"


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
