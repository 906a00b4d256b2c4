-- How each feed last fared. `newest` is the stamp of its newest data, or the start of its newest run.
CREATE TABLE feeds (
    feed TEXT PRIMARY KEY,
    provider TEXT NOT NULL,
    stale_after INTEGER NOT NULL,
    succeeded INTEGER,
    newest INTEGER,
    error TEXT
);
-- Calls counted against each provider's quota, in the day that ends at `resets`.
CREATE TABLE feed_quotas (
    provider TEXT PRIMARY KEY,
    resets INTEGER NOT NULL,
    allowed INTEGER NOT NULL,
    used INTEGER NOT NULL
);
-- Spans of hours that a feed has delivered, for one station or ('') for all, so that none is asked for twice.
CREATE TABLE feed_spans (
    feed TEXT NOT NULL,
    station TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    PRIMARY KEY (feed, station, start)
) WITHOUT ROWID;
