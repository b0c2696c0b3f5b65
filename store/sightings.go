package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"tacho/store/record"
)

// sightings collects what a transaction's requests show for the first time.
type sightings map[seen]record.Span

// seen is built without allocating, as nearly every request repeats one.
type seen struct {
	combination                     record.Combination
	client, agent, address, keyHash string
	test                            bool
}

func (s sightings) add(r *record.Request) {
	failed := r.Outcome == record.Rejected || r.Outcome == record.UpstreamError
	if failed || r.Purpose == record.PurposeCalibration || !r.API.Generates() {
		return
	}
	key := seen{
		combination: r.Combination(),
		client:      r.Client,
		agent:       r.UserAgent,
		address:     r.Address,
		keyHash:     r.KeyHash,
		test:        r.Purpose == record.PurposeTest,
	}
	span := record.Span{From: r.StartedAt, To: r.StartedAt}
	if earlier, ok := s[key]; ok {
		span = span.Cover(earlier)
	}
	s[key] = span
}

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
	for key, at := range s {
		sender := record.Request{Client: key.client, UserAgent: key.agent, Address: key.address, KeyHash: key.keyHash}
		for _, sighting := range append(key.combination.Parts(), key.combination.Together(key.test), sender.Sender()) {
			if _, err := stmt.ExecContext(ctx, string(sighting), at.From.UnixMicro(), at.To.UnixMicro()); err != nil {
				return err
			}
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
