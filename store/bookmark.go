package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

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
