-- The newest issue that the webhook's receiver has accepted. One row.
CREATE TABLE announcement (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    issued INTEGER NOT NULL,
    revision INTEGER NOT NULL
);
