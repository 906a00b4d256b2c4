"""How the feeds fare, what they have cost and which of them the daemon runs. Times are Unix seconds."""

import os
import time
from dataclasses import dataclass

from ingest.archive.database import writing
from service.ledger.database import open_ledger
from service.settings import Settings

KEYED = ("airkorea", "kma")
KEYLESS = ("open_meteo", "gfs")


@dataclass(frozen=True)
class FeedState:
    name: str
    provider: str
    last_success: int | None
    newest: int | None
    stale: bool
    error: str | None
    quota_left: int | None


def providers_here(settings: Settings) -> dict[str, str]:
    """The providers that this process may call, each with what turns it on."""
    if settings.simulated:
        return {}
    keyed = {name: _key_source(settings, name) for name in KEYED if getattr(settings, name).key}
    return keyed | {name: "enabled" for name in KEYLESS if getattr(settings, name).enabled}


def record_daemon_view(settings: Settings) -> None:
    """Leave word of where the daemon's keys come from, never of the keys themselves."""
    sources = providers_here(settings)
    rows = [(name, sources.get(name), int(time.time())) for name in KEYED + KEYLESS]
    with open_ledger(settings) as ledger, writing(ledger) as connection:
        connection.executemany("REPLACE INTO daemon_providers VALUES (?, ?, ?)", rows)


def daemon_view(settings: Settings) -> tuple[dict[str, str], int | None]:
    """`providers_here` as the daemon last saw it, and when that was."""
    with open_ledger(settings, create=False) as ledger:
        rows = ledger.execute("SELECT provider, source, seen FROM daemon_providers").fetchall()
    return {name: source for name, source, _ in rows if source}, rows[0][2] if rows else None


def feed_states(settings: Settings, now: float | None = None) -> list[FeedState]:
    """The feeds that have run and are still on, here or in the daemon. One that no longer advances is stale."""
    on = providers_here(settings) | daemon_view(settings)[0]
    query = """
        SELECT feed, provider, succeeded, newest, coalesce(newest + stale_after < :now, 1), error,
               CASE WHEN :now < resets THEN max(allowed - used, 0) ELSE allowed END
        FROM feeds LEFT JOIN feed_quotas USING (provider) ORDER BY provider, feed"""
    with open_ledger(settings, create=False) as ledger:
        rows = ledger.execute(query, {"now": time.time() if now is None else now}).fetchall()
    return [
        FeedState(name, provider, succeeded, newest, bool(stale), error, left)
        for name, provider, succeeded, newest, stale, error, left in rows
        if provider in on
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


def _key_source(settings: Settings, provider: str) -> str:
    if f"DUSTCAST_{provider.upper()}__KEY" in os.environ:
        return "environment"
    return "settings file" if "key" in getattr(settings, provider).model_fields_set else "systemd credential"
