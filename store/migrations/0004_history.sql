-- When each record.Sighting was first seen. It is kept for as long as it recurs.
CREATE TABLE sightings (
    key      TEXT PRIMARY KEY,
    first_at INTEGER NOT NULL,
    last_at  INTEGER NOT NULL -- to within an hour
) WITHOUT ROWID;
CREATE INDEX sightings_by_last ON sightings (last_at);

CREATE TABLE notes (
    id       INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL,
    text     TEXT NOT NULL,
    corrects INTEGER REFERENCES notes
);
