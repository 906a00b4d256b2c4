-- Times are Unix seconds. A station has a row from its first listing or its first reading, whichever comes first.
CREATE TABLE stations (
    station TEXT PRIMARY KEY,
    name TEXT,
    address TEXT,
    latitude REAL,
    longitude REAL,
    region_stated INTEGER NOT NULL DEFAULT 0,
    first_hour INTEGER,
    last_hour INTEGER
) WITHOUT ROWID;

-- Which mean a station's hours after `since` belong to.
CREATE TABLE placements (
    station TEXT NOT NULL REFERENCES stations,
    since INTEGER NOT NULL,
    network TEXT,
    region TEXT,
    PRIMARY KEY (station, since)
) WITHOUT ROWID;

-- One week of one variable at one station or region, as the LZ4 block of a layer's records.
CREATE TABLE series (
    layer TEXT NOT NULL,
    variable TEXT NOT NULL,
    week INTEGER NOT NULL,
    site TEXT NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (layer, variable, week, site)
) WITHOUT ROWID;

-- Hours whose flags, fills and regional means do not reflect the readings yet.
CREATE TABLE stale (hour INTEGER PRIMARY KEY);

-- The quality settings that the stored flags follow.
CREATE TABLE flagged_under (rules TEXT NOT NULL);

-- The filler version behind an hour's fills. An hour without a row has inverse-distance fills.
CREATE TABLE filled_by (hour INTEGER PRIMARY KEY, version TEXT NOT NULL);

-- One model run at one region, as the LZ4 block of its window records.
CREATE TABLE runs (
    available INTEGER NOT NULL,
    model TEXT NOT NULL,
    region TEXT NOT NULL,
    start INTEGER,
    last_window INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    records BLOB NOT NULL,
    PRIMARY KEY (available, model, region)
) WITHOUT ROWID;

CREATE TABLE official (
    time INTEGER NOT NULL,
    issued INTEGER NOT NULL,
    region TEXT NOT NULL,
    grade TEXT NOT NULL,
    PRIMARY KEY (time, issued, region)
) WITHOUT ROWID;
