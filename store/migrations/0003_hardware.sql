CREATE TABLE gpu_samples (
    upstream      TEXT NOT NULL,
    gpu           TEXT NOT NULL, -- its UUID
    from_at       INTEGER NOT NULL,
    to_at         INTEGER NOT NULL,
    util_percent  REAL,
    power_w       REAL,
    memory_mib    INTEGER,
    power_limit_w INTEGER,
    temperature_c INTEGER,
    throttled     INTEGER,
    energy_j      REAL,
    PRIMARY KEY (to_at, upstream, gpu)
) WITHOUT ROWID;

CREATE TABLE calibrations (
    id     TEXT PRIMARY KEY,
    at     INTEGER NOT NULL,
    result TEXT NOT NULL -- a record.Calibration, as JSON
);
