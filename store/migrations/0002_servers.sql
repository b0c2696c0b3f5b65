-- One row each time a part of an upstream's environment changed.
CREATE TABLE traits (
    at       INTEGER NOT NULL,
    upstream TEXT NOT NULL,
    model    TEXT, -- NULL for the whole upstream
    key      TEXT NOT NULL,
    value    TEXT,
    origin   TEXT NOT NULL
);
CREATE INDEX traits_by_key ON traits (upstream, model, key, origin);

-- Readings of a server's /metrics. Counters hold their growth during the row.
CREATE TABLE server_samples (
    upstream         TEXT NOT NULL,
    engine           TEXT, -- a model, where each has a server of its own
    from_at          INTEGER NOT NULL,
    to_at            INTEGER NOT NULL,
    running          INTEGER,
    waiting          INTEGER,
    kv_use           REAL,
    generated        INTEGER,
    preempted        INTEGER,
    drafted          INTEGER,
    draft_accepted   INTEGER,
    draft_acceptance REAL,
    PRIMARY KEY (to_at, upstream)
) WITHOUT ROWID;
