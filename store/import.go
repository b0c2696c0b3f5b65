package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"time"

	"tacho/store/internal/silence"
	"tacho/store/record"
)

// Imported says what [Import] did.
type Imported struct {
	// Path is the database's absolute path.
	Path string
	// Added counts the new requests, and Skipped those whose id was taken.
	Added, Skipped int64
}

// A RequestSource calls add with each request. It must return soon after ctx ends.
type RequestSource func(ctx context.Context, add func(*record.Request)) error

// Import adds all of the source's requests to the database at path, or none. It takes
// each upstream to have been watched from its first imported start to its last end,
// except in silences of over five days. A request without an id gets one from its contents.
//
// The source may take as long as it likes. Its requests are gathered in a temporary
// file, and the database is locked only while they are copied from there.
func Import(ctx context.Context, path string, source RequestSource) (Imported, error) {
	// A database that cannot be used is better known before the input is spent.
	path, err := ensureCurrent(ctx, path)
	if err != nil {
		return Imported{}, err
	}
	// SQLite unlinks a nameless database's file at once, so even a kill leaves nothing.
	stage, err := scratchDB(ctx, "", migrations())
	if err != nil {
		return Imported{}, err
	}
	defer stage.Close()
	read, err := stage.gather(ctx, source)
	if err != nil {
		return Imported{}, err
	}
	// It may have been moved or migrated meanwhile.
	if _, err := ensureCurrent(ctx, path); err != nil {
		return Imported{}, err
	}
	// From here on, errors are most likely the target's, and should name it.
	stage.path = path
	added, err := stage.copyNewTo(ctx, path)
	if err != nil {
		return Imported{}, err
	}
	return Imported{Path: path, Added: added, Skipped: read - added}, nil
}

// ImportHash returns the keyed hash of the database at path, for the keys and people in another
// program's log. sharedKey is as [WriterOptions.HashKey]. It creates the database if need be.
func ImportHash(ctx context.Context, path, sharedKey string) (hash func(secret string) string, _ error) {
	db, err := Create(ctx, path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if sharedKey != "" {
		return newHasher([]byte(sharedKey)).hash, db.addSharedKey(ctx, []byte(sharedKey))
	}
	key, err := db.hashKey(ctx)
	return newHasher(key).hash, err
}

func ensureCurrent(ctx context.Context, path string) (absolute string, _ error) {
	db, err := Create(ctx, path)
	if err != nil {
		return "", err
	}
	return db.Path(), db.Close()
}

func (db *DB) gather(ctx context.Context, source RequestSource) (read int64, err error) {
	err = db.update(ctx, func(tx *sql.Tx) error {
		requests, err := newStager(ctx, tx)
		if err != nil {
			return err
		}
		reading, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		err = source(reading, func(r *record.Request) {
			read++
			if err := requests.add(reading, r); err != nil {
				stop(err)
			}
		})
		return cmp.Or(context.Cause(reading), err)
	})
	if code(err) != 0 {
		return 0, fmt.Errorf("%w, or name another folder in TMPDIR", err)
	}
	return read, err
}

// copyNewTo does all that it can before it takes the target's write lock.
func (db *DB) copyNewTo(ctx context.Context, path string) (added int64, err error) {
	_, err = db.sql.ExecContext(ctx, `PRAGMA busy_timeout = 30000;
		ATTACH ? AS target;
		PRAGMA target.cache_size = -32768; -- KiB; ids come in no order, and touch all of their index
		DELETE FROM main.requests
		WHERE EXISTS (SELECT 1 FROM target.requests AS known WHERE known.id = main.requests.id)`,
		sqliteURI(path, url.Values{"mode": {"rw"}}))
	if err != nil {
		return 0, db.explain(err)
	}
	if err := db.deriveHistory(ctx); err != nil {
		return 0, err
	}
	err = db.update(ctx, func(tx *sql.Tx) error {
		names := columns(new(record.Request).Fields())
		result, err := tx.ExecContext(ctx, "INSERT INTO target.requests ("+names+") SELECT "+names+
			" FROM main.requests ORDER BY rowid ON CONFLICT DO NOTHING")
		if err != nil {
			return err
		}
		added, err = result.RowsAffected()
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO target.sightings (key, first_at, last_at)
			SELECT key, first_at, last_at FROM main.sightings WHERE true ON CONFLICT DO UPDATE
			SET first_at = min(first_at, excluded.first_at), last_at = max(last_at, excluded.last_at)`)
		if err != nil {
			return err
		}
		return joinImportedUptime(ctx, tx)
	})
	return added, err
}

// deriveHistory stores the sightings and the uptime that the requests imply.
func (db *DB) deriveHistory(ctx context.Context) error {
	seen := sightings{}
	watched := stretches{}
	flush := func(tx *sql.Tx) error {
		if err := watched.write(ctx, tx, "main"); err != nil {
			return err
		}
		return seen.write(ctx, tx)
	}
	everything := record.Span{From: time.UnixMicro(-1 << 62), To: time.UnixMicro(1 << 62)}
	err := db.Requests(ctx, everything, func(r *record.Request) error {
		if r.Untimed() {
			// A workload says nothing of what this server did, or when it was idle.
			return nil
		}
		seen.add(r)
		watched.add(cmp.Or(r.Upstream, record.DefaultUpstream), r.Span(), silence.Longest)
		if len(seen)+len(watched) < maxBatch {
			return nil
		}
		return db.update(ctx, flush)
	})
	if err != nil {
		return err
	}
	return db.update(ctx, flush)
}
