CREATE TABLE runs (
    job TEXT NOT NULL,
    cycle INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('running', 'succeeded', 'failed')),
    failures INTEGER NOT NULL DEFAULT 0,
    started INTEGER NOT NULL,
    finished INTEGER,
    error TEXT,
    PRIMARY KEY (cycle, job)
) WITHOUT ROWID;

CREATE TABLE jobs (
    job TEXT PRIMARY KEY,
    successes INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    last_success INTEGER,
    last_finished INTEGER,
    last_seconds REAL,
    last_error TEXT
) WITHOUT ROWID;

CREATE TABLE daemon (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    first_started INTEGER NOT NULL,
    started INTEGER NOT NULL,
    url TEXT NOT NULL,
    keys TEXT NOT NULL
);
