package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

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

// Bookmark returns a time that was kept under name. If there is none, it keeps
// and returns first.
func (db *DB) Bookmark(ctx context.Context, name string, first time.Time) (time.Time, error) {
	var at int64
	// Reading first needs no write lock.
	err := db.sql.QueryRowContext(ctx, "SELECT value FROM meta WHERE key = 'bookmark ' || ?", name).Scan(&at)
	if errors.Is(err, sql.ErrNoRows) {
		err = db.sql.QueryRowContext(ctx, `INSERT INTO meta VALUES ('bookmark ' || ?, ?)
			ON CONFLICT DO UPDATE SET value = value RETURNING value`, name, first.UnixMicro()).Scan(&at)
	}
	if err != nil {
		return time.Time{}, db.explain(err)
	}
	return time.UnixMicro(at), nil
}

// SetBookmark keeps a time under name.
func (db *DB) SetBookmark(ctx context.Context, name string, at time.Time) error {
	_, err := db.sql.ExecContext(ctx, "INSERT OR REPLACE INTO meta VALUES ('bookmark ' || ?, ?)", name, at.UnixMicro())
	return db.explain(err)
}
