"""The dates on which an operator says that a weather or chemistry model changed."""

import pandas as pd

from ingest.archive.database import writing
from ingest.vocabulary.windows import from_seconds, now, to_seconds
from registry.history import operator
from service.ledger.database import open_ledger
from service.settings import Settings


def declare_change(settings: Settings, model: str, changed: pd.Timestamp, why: str) -> None:
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute(
            "INSERT OR IGNORE INTO model_changes VALUES (?, ?, ?, ?, ?)",
            (model, to_seconds(changed), to_seconds(now()), operator(), why),
        )


def withdraw_change(settings: Settings, model: str, changed: pd.Timestamp) -> bool:
    with open_ledger(settings, create=False) as ledger, writing(ledger) as connection:
        query = "DELETE FROM model_changes WHERE model = ? AND changed = ?"
        return connection.execute(query, (model, to_seconds(changed))).rowcount > 0


def read_changes(settings: Settings) -> pd.DataFrame:
    with open_ledger(settings, create=False) as ledger:
        found = ledger.execute("SELECT model, changed, declared, who, why FROM model_changes ORDER BY changed")
        changes = pd.DataFrame(found.fetchall(), columns=["model", "changed", "declared", "who", "why"])
    return changes.assign(changed=from_seconds(changes.changed), declared=from_seconds(changes.declared))


def latest_changes(settings: Settings, until: pd.Timestamp) -> dict[str, pd.Timestamp]:
    """Each model's last change at or before a time."""
    changes = read_changes(settings)
    return {change.model: change.changed for change in changes[changes.changed <= until].itertuples()}
