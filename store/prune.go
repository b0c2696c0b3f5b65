package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

const (
	pruneEvery = time.Minute
	// pruneBatch keeps each transaction, and so the WAL, small. It is twice a batch
	// of writes, so that pruning keeps up with any rate of them.
	pruneBatch = 2 * maxBatch
)

// prune deletes some of what is older than before, and reports whether more is left.
// SQLite reuses the freed pages, so the file stops growing.
func (db *DB) prune(ctx context.Context, before time.Time) (more bool, err error) {
	// Uptime goes first: time whose requests are gone must not read as idle.
	steps := []string{"DELETE FROM uptime WHERE to_at < ?1", "UPDATE uptime SET from_at = ?1 WHERE from_at < ?1"}
	for _, t := range [][3]string{{"requests", "rowid", "started_at"}, {"gpu_samples", "to_at", "to_at"}, {"server_samples", "to_at", "to_at"},
		{"counters", "at", "at"}, {"sightings", "key", "last_at"}} {
		steps = append(steps, fmt.Sprintf("DELETE FROM %[1]s WHERE %[2]s IN (SELECT %[2]s FROM %[1]s WHERE %[3]s < ?1 LIMIT %[4]d)", t[0], t[1], t[2], pruneBatch))
	}
	err = db.update(ctx, func(tx *sql.Tx) error {
		for _, step := range steps {
			result, err := tx.ExecContext(ctx, step, before.UnixMicro())
			if err != nil {
				return err
			}
			n, _ := result.RowsAffected() // SQLite always knows
			more = more || n >= pruneBatch
		}
		return nil
	})
	return more, err
}

func (w *Writer) pruneDue() bool {
	return w.opts.Retention > 0 && !w.heartbeat.ended && !time.Now().Before(w.nextPrune)
}

// prune runs after a good write, if it is due.
func (w *Writer) prune(ctx context.Context) error {
	if !w.pruneDue() {
		return nil
	}
	// A clock that is stepped years ahead must not delete everything.
	now := time.UnixMicro(min(time.Now().UnixMicro(), w.started.UnixMicro()+time.Since(w.started).Microseconds()))
	more, err := w.db.prune(ctx, now.Add(-w.opts.Retention))
	if !more {
		w.nextPrune = time.Now().Add(min(pruneEvery, w.opts.Retention))
	}
	return err
}
