package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/internal/roller"
	"tacho/store/record"
	"tacho/store/rollup"
)

// RollUp makes the rollups that the database lacks, so that reports on it are quick at
// once. [KeepRollups] does the same in the background.
func (db *DB) RollUp(ctx context.Context) error {
	cache, err := newFileCache(db)
	if err != nil {
		return err
	}
	return roller.New(cache, db.codec(), time.Now(), 0).Run(ctx)
}

// A fileCache is a database as a [roller.Cache].
type fileCache struct {
	*DB
	// file is what the database's path named when it was opened.
	file fs.FileInfo
}

func newFileCache(db *DB) (*fileCache, error) {
	file, err := os.Stat(db.path)
	return &fileCache{DB: db, file: file}, err
}

func (c *fileCache) Claim(ctx context.Context, spans []interval.Interval, claim string) error {
	return c.forEach(ctx, spans, func(tx *sql.Tx, span interval.Interval) error {
		_, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO rollups (width, to_at, claim) VALUES (?, ?, ?)",
			span.Length(), span.To, claim)
		return err
	})
}

func (c *fileCache) Fill(ctx context.Context, rollups map[interval.Interval]rollup.Encoded, claim string) error {
	return c.forEach(ctx, slices.Collect(maps.Keys(rollups)), func(tx *sql.Tx, span interval.Interval) error {
		_, err := tx.ExecContext(ctx, `UPDATE rollups SET claim = NULL, main = ?, detail = ?
			WHERE width = ? AND to_at = ? AND claim = ?`,
			rollups[span].Main, rollups[span].Detail, span.Length(), span.To, claim)
		return err
	})
}

var errMoved = errors.New("the database was moved")

// forEach changes the spans' rows in one transaction.
func (c *fileCache) forEach(
	ctx context.Context, spans []interval.Interval, change func(*sql.Tx, interval.Interval) error,
) error {
	// The writer is emptying the WAL of a file that was moved, and nothing may be added to it.
	if !isAt(c.file, c.path) {
		return errMoved
	}
	return c.update(ctx, func(tx *sql.Tx) error {
		for _, span := range spans {
			if err := change(tx, span); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *fileCache) LatestRow(ctx context.Context, before int64) (record.Opt[int64], error) {
	var at sql.NullInt64
	err := c.sql.QueryRowContext(ctx, `SELECT CAST(max(at) AS INTEGER) FROM (
		SELECT max(started_at) AS at FROM requests WHERE started_at < ?1
		UNION ALL SELECT max(to_at) FROM gpu_samples WHERE to_at < ?1)`, before).Scan(&at)
	return record.Opt[int64]{V: at.Int64, Known: at.Valid}, c.explain(err)
}

func (c *fileCache) HasRows(ctx context.Context, span interval.Interval, rows int) (has bool, err error) {
	err = c.sql.QueryRowContext(ctx, `SELECT count(*) = ?3 FROM (
		SELECT 1 FROM requests WHERE started_at >= ?1 AND started_at < ?2
		UNION ALL SELECT 1 FROM gpu_samples WHERE to_at >= ?1 AND to_at < ?2 LIMIT ?3)`,
		span.From, span.To, rows).Scan(&has)
	return has, c.explain(err)
}
