"""Which issue the webhook last announced."""

from ingest.archive.database import writing
from ingest.vocabulary.windows import to_seconds
from service.ledger.database import open_ledger
from service.ledger.issues import Issue
from service.settings import Settings


def is_announced(settings: Settings, issue: Issue) -> bool:
    with open_ledger(settings, create=False) as ledger:
        last = ledger.execute("SELECT issued, revision FROM announcement").fetchone()
    return last == (to_seconds(issue.issued), issue.revision)


def record_announcement(settings: Settings, issue: Issue) -> None:
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute("REPLACE INTO announcement VALUES (1, ?, ?)", (to_seconds(issue.issued), issue.revision))
