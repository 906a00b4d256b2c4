"""How the feeds fare, what they have cost and which hours they have delivered. Times are Unix seconds."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ingest.archive.database import writing
from service.ledger.database import open_ledger
from service.settings import Settings


@dataclass(frozen=True)
class FeedState:
    name: str
    provider: str
    last_success: int | None
    newest: int | None
    stale: bool
    error: str | None
    quota_left: int | None


def feed_states(settings: Settings, now: float | None = None) -> list[FeedState]:
    """The feeds that have run. One whose data no longer advances is stale, even if it answers."""
    query = """
        SELECT feed, provider, succeeded, newest, coalesce(newest + stale_after < :now, 1), error,
               CASE WHEN :now < resets THEN max(allowed - used, 0) ELSE allowed END
        FROM feeds LEFT JOIN feed_quotas USING (provider) ORDER BY provider, feed"""
    with open_ledger(settings, create=False) as ledger:
        rows = ledger.execute(query, {"now": time.time() if now is None else now}).fetchall()
    return [
        FeedState(name, provider, succeeded, newest, bool(stale), error, left)
        for name, provider, succeeded, newest, stale, error, left in rows
    ]


def record_attempt(settings: Settings, feed: str, provider: str, stale_after: float) -> None:
    """Written before the first call, so that a feed which hangs until its job is killed is still known."""
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute(
            """INSERT INTO feeds (feed, provider, stale_after) VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET stale_after = excluded.stale_after""",
            (feed, provider, int(stale_after)),
        )


def record_success(settings: Settings, feed: str, now: int, newest: int | None) -> None:
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute(
            "UPDATE feeds SET succeeded = ?, newest = coalesce(?, newest), error = NULL WHERE feed = ?",
            (now, newest, feed),
        )


def record_failure(settings: Settings, feed: str, error: str) -> None:
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute("UPDATE feeds SET error = ? WHERE feed = ?", (error, feed))


def forget_other_feeds(settings: Settings, feeds: Iterable[str]) -> None:
    """A feed that has been turned off is no longer reported, and so raises no alert."""
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute(
            "DELETE FROM feeds WHERE feed NOT IN (SELECT value FROM json_each(?))", (json.dumps(list(feeds)),)
        )


def spend_calls(settings: Settings, provider: str, calls: int, *, resets: int, allowed: int, keep: int = 0) -> bool:
    """Count calls in the quota day that ends at `resets`, unless that would leave fewer than `keep`."""
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        today = connection.execute("SELECT used FROM feed_quotas WHERE provider = ? AND resets = ?", (provider, resets))
        (used,) = today.fetchone() or (0,)
        granted = used + calls + keep <= allowed
        connection.execute(
            "REPLACE INTO feed_quotas VALUES (?, ?, ?, ?)", (provider, resets, allowed, used + calls * granted)
        )
    return granted


def record_quota_spent(settings: Settings, provider: str) -> None:
    """The provider's own count outranks ours: other programs may share the key."""
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.execute("UPDATE feed_quotas SET used = max(used, allowed) WHERE provider = ?", (provider,))


def record_span(settings: Settings, feed: str, station: str, start: int, end: int) -> None:
    """Note that the hours in `(start, end]` are delivered, joining the spans that they touch."""
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        touched = connection.execute(
            "DELETE FROM feed_spans WHERE feed = ? AND station = ? AND start <= ? AND end >= ? RETURNING start, end",
            (feed, station, end, start),
        )
        starts, ends = zip((start, end), *touched, strict=True)
        connection.execute("INSERT INTO feed_spans VALUES (?, ?, ?, ?)", (feed, station, min(starts), max(ends)))


def read_spans(settings: Settings, feed: str) -> list[tuple[str, int, int]]:
    """Station (empty for all), start and end of what a feed has delivered."""
    with open_ledger(settings, create=False) as ledger:
        return ledger.execute("SELECT station, start, end FROM feed_spans WHERE feed = ?", (feed,)).fetchall()
