package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"tacho/store/internal/sighted"
	"tacho/store/record"
)

// sightings collects what a transaction's requests show for the first time.
type sightings sighted.Set

func (s sightings) add(r *record.Request) { sighted.Set(s).Add(r) }

func (s sightings) write(ctx context.Context, tx *sql.Tx) error {
	if len(s) == 0 {
		return nil
	}
	stmt, err := tx.PrepareContext(ctx, `INSERT INTO sightings (key, first_at, last_at) VALUES (?1, ?2, ?3)
		ON CONFLICT DO UPDATE
		SET first_at = min(first_at, ?2), last_at = max(last_at, ?3) WHERE ?2 < first_at OR ?3 > last_at + 3600e6`)
	if err != nil {
		return err
	}
	for sighting, at := range sighted.Set(s).Spans() {
		if _, err := stmt.ExecContext(ctx, string(sighting), at.From.UnixMicro(), at.To.UnixMicro()); err != nil {
			return err
		}
	}
	clear(s)
	return stmt.Close()
}

// FirstSeen returns the zero time for what was never seen.
func (db *DB) FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error) {
	var at int64
	err := db.sql.QueryRowContext(ctx, "SELECT first_at FROM sightings WHERE key = ?", string(key)).Scan(&at)
	if errors.Is(err, sql.ErrNoRows) {
		return time.Time{}, nil
	}
	return time.UnixMicro(at), db.explain(err)
}
