// Package store keeps tacho's records in one SQLite file: a [Writer] adds them, a [DB] reads them,
// a [Set] reads several hosts' as one, and a [Sender] copies them to a central store.
//
// Several processes may read and write a file at once. One that is not tacho's,
// is damaged or comes from a newer tacho is never written to.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"tacho/store/rollup"
)

// A DB is an open database.
type DB struct {
	sql  *sql.DB
	path string

	codecOnce   sync.Once
	rollupCodec *rollup.Codec
}

// Create opens a database for writing, and creates or migrates it as needed.
func Create(ctx context.Context, path string) (*DB, error) {
	return create(ctx, path, 30*time.Second, newKey())
}

// create waits up to patience for other writers. A new database gets hashKey.
func create(ctx context.Context, path string, patience time.Duration, hashKey []byte) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := prepareFile(path); err != nil {
		return nil, err
	}
	version, err := inspect(ctx, path)
	if err != nil {
		return nil, err
	}
	db := connect(path, url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", patience.Milliseconds()),
		// With WAL, NORMAL survives a killed process; only a power cut can lose
		// the last commits, and it cannot corrupt the file.
		"synchronous(NORMAL)",
		"journal_size_limit(16777216)",
	}})
	db.sql.SetMaxOpenConns(1)
	err = db.useWAL(ctx, patience)
	if err == nil && version < len(migrations()) {
		err = db.migrate(ctx, migrations(), hashKey)
	}
	if err == nil {
		err = db.mendRollups(ctx)
	}
	if err != nil {
		return nil, errors.Join(db.explain(err), db.Close())
	}
	return db, nil
}

// OpenExisting opens a database for writing if it is in today's format. It never
// creates or migrates one, and so suits small writes beside a [Writer].
func OpenExisting(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	notReady := fmt.Errorf("%s is not in today's format; `tacho serve` creates or migrates it", path)
	// SQLite would delete a WAL that it finds beside an empty file.
	if file.Size() == 0 {
		return nil, notReady
	}
	db := connect(path, url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {"busy_timeout(1000)"}})
	version, err := db.version(ctx)
	if err == nil && version < len(migrations()) {
		err = notReady
	}
	if err != nil {
		_ = db.Close() // err says more
		return nil, err
	}
	return db, nil
}

// useWAL retries by itself, as SQLite's busy timeout does not cover the switch.
func (db *DB) useWAL(ctx context.Context, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		_, err := db.sql.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// inspect returns the version of a file that is safe to write to.
func inspect(ctx context.Context, path string) (int, error) {
	db := connect(path, url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(1000)"}})
	defer db.Close()
	version, err := db.version(ctx)
	if err != nil {
		return 0, err
	}
	// A full check of a large file takes minutes; this much finds most damage.
	brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	verdict := "ok"
	err = db.sql.QueryRowContext(brief, "PRAGMA quick_check(1)").Scan(&verdict)
	switch {
	case verdict != "ok":
		return 0, db.damaged()
	case err != nil && brief.Err() == nil:
		return 0, db.explain(err)
	}
	return version, nil
}

func connect(path string, options url.Values) *DB {
	// Open fails only for an unknown driver; it connects later.
	pool, _ := sql.Open("sqlite", sqliteURI(path, options))
	return &DB{sql: pool, path: path}
}

// Path is the database's absolute path.
func (db *DB) Path() string { return db.path }

// Close closes the database.
func (db *DB) Close() error { return db.sql.Close() }

// update runs change in a write transaction.
func (db *DB) update(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := db.sql.BeginTx(ctx, nil)
	if err != nil {
		return db.explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // fails only after a commit
	if err := change(tx); err != nil {
		return db.explain(err)
	}
	return db.explain(tx.Commit())
}

func sqliteURI(path string, options url.Values) string {
	// The extra slash is for Windows paths, which start with a drive letter.
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	uri := url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}
	return uri.String()
}
