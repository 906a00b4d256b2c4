-- One row for each revision of an issue. It is never altered.
CREATE TABLE issues (
    issued INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    made INTEGER NOT NULL,
    version TEXT NOT NULL,
    filler TEXT,
    fingerprint TEXT NOT NULL,
    late INTEGER NOT NULL,
    replay INTEGER NOT NULL,
    baseline INTEGER NOT NULL,
    fallback INTEGER NOT NULL,
    degraded INTEGER NOT NULL,
    model_changed INTEGER NOT NULL,
    simulated INTEGER NOT NULL,
    operational INTEGER NOT NULL,
    PRIMARY KEY (issued, revision)
) WITHOUT ROWID;

-- The bulk of an issue, apart, so that listing issues reads none of it. Tables are Arrow IPC streams.
CREATE TABLE issue_contents (
    issued INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    inputs_start INTEGER NOT NULL,
    notes TEXT NOT NULL,
    reasons TEXT NOT NULL,
    forecasts BLOB NOT NULL,
    drift BLOB NOT NULL,
    explanations BLOB NOT NULL,
    inputs BLOB NOT NULL,
    UNIQUE (issued, revision),
    FOREIGN KEY (issued, revision) REFERENCES issues ON DELETE CASCADE
);

-- Successive issues look back over nearly the same weeks, so each stretch of input is stored once.
CREATE TABLE input_pieces (
    id INTEGER PRIMARY KEY,
    stamp INTEGER NOT NULL,
    digest BLOB NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (stamp, digest)
);

CREATE TABLE outcomes (
    time INTEGER NOT NULL,
    region TEXT NOT NULL,
    pm25 REAL NOT NULL,
    PRIMARY KEY (time, region)
) WITHOUT ROWID;

CREATE TABLE rolling_skill (
    days INTEGER PRIMARY KEY,
    scores BLOB NOT NULL
);

CREATE TABLE model_changes (
    model TEXT NOT NULL,
    changed INTEGER NOT NULL,
    declared INTEGER NOT NULL,
    who TEXT NOT NULL,
    why TEXT NOT NULL,
    PRIMARY KEY (model, changed)
) WITHOUT ROWID;
