-- When each record.Sighting was first seen. It outlives pruned requests.
CREATE TABLE sightings (
    key      TEXT PRIMARY KEY,
    first_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE notes (
    id       INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL,
    text     TEXT NOT NULL,
    corrects INTEGER REFERENCES notes
);
