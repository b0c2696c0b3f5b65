-- Times (*_at) are microseconds since 1970, UTC. NULL means unknown.

CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE requests (
    id                    TEXT NOT NULL UNIQUE,
    started_at            INTEGER NOT NULL,
    upstream              TEXT,
    model                 TEXT,
    served_model          TEXT,
    client                TEXT, -- only as the client gave it
    user_agent            TEXT,
    address               TEXT,
    key_hash              TEXT,
    preset                TEXT,
    purpose               TEXT,
    api                   TEXT,
    stream                INTEGER,
    status                INTEGER,
    outcome               TEXT,
    latency_ms            REAL NOT NULL,
    ttft_ms               REAL,
    first_answer_ms       REAL,
    last_token_ms         REAL,
    prompt_tokens         INTEGER,
    cached_tokens         INTEGER,
    completion_tokens     INTEGER,
    completion_source     TEXT,
    reasoning_tokens      INTEGER,
    reasoning_source      TEXT,
    reasoning_chars       INTEGER,
    answer_chars          INTEGER,
    text_chunks           INTEGER,
    max_tokens            INTEGER,
    cap_state             TEXT,
    finish_reason         TEXT,
    truncated             INTEGER,
    truncated_by          TEXT,
    answered              INTEGER,
    concurrency           INTEGER,
    mean_concurrency      REAL,
    thinking              TEXT,
    system_prompt         TEXT,
    choices               INTEGER,
    temperature           REAL,
    top_p                 REAL,
    draft_tokens          INTEGER,
    accepted_draft_tokens INTEGER,
    server_queue_ms       REAL,
    server_prefill_ms     REAL,
    server_decode_ms      REAL,
    runtime               TEXT,
    fingerprint           TEXT,
    context_window        INTEGER,
    usage_injected        INTEGER,
    unmeasured            TEXT
);
CREATE INDEX requests_by_start ON requests (started_at);
-- Tells how far back to look for requests that reach into a period.
CREATE INDEX long_requests ON requests (latency_ms) WHERE latency_ms > 60000;

-- One row per unbroken run of `tacho serve`; heartbeats move to_at. Imports
-- keep one row per upstream. Rows may overlap.
CREATE TABLE uptime (
    upstream TEXT NOT NULL,
    run      TEXT NOT NULL,
    from_at  INTEGER NOT NULL,
    to_at    INTEGER NOT NULL,
    PRIMARY KEY (upstream, run)
) WITHOUT ROWID;

-- One row per upstream and minute in which there was something to count.
CREATE TABLE counters (
    at       INTEGER NOT NULL,
    upstream TEXT NOT NULL,
    lost     INTEGER NOT NULL,
    other    INTEGER NOT NULL,
    PRIMARY KEY (at, upstream)
) WITHOUT ROWID;
