package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"tacho/store/record"
)

const (
	pruneEvery = time.Minute
	// pruneBatch keeps each transaction, and so the WAL, small. It is twice a batch
	// of writes, so that pruning keeps up with any rate of them.
	pruneBatch = 2 * maxBatch
)

// prune deletes some of what is older than before and outside spared, and reports
// whether more is left. SQLite reuses the freed pages, so the file stops growing.
func (db *DB) prune(ctx context.Context, before time.Time, spared record.Span) (more bool, err error) {
	// Uptime goes first: time whose requests are gone must not read as idle.
	steps := []string{
		"DELETE FROM uptime WHERE to_at < ?1 AND to_at NOT BETWEEN ?2 AND ?3",
		"UPDATE uptime SET from_at = ?1 WHERE from_at < ?1 AND to_at >= ?1",
		deleteSome("requests", "rowid", "started_at"),
		deleteSome("gpu_samples", "to_at", "to_at"),
		deleteSome("server_samples", "to_at", "to_at"),
		deleteSome("counters", "at", "at"),
		deleteSome("sightings", "key", "last_at"),
	}
	err = db.update(ctx, func(tx *sql.Tx) error {
		for _, step := range steps {
			result, err := tx.ExecContext(ctx, step, before.UnixMicro(), spared.From.UnixMicro(), spared.To.UnixMicro())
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

func deleteSome(table, key, timeColumn string) string {
	return fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s IN
		(SELECT %[2]s FROM %[1]s WHERE %[3]s < ?1 AND %[3]s NOT BETWEEN ?2 AND ?3 LIMIT %[4]d)`,
		table, key, timeColumn, pruneBatch)
}

func (w *Writer) pruneDue() bool {
	return !w.heartbeat.ended && !time.Now().Before(w.nextPrune)
}

// prune runs after a good write, if it is due. Its failure holds back no record.
func (w *Writer) prune(ctx context.Context) {
	if !w.pruneDue() {
		return
	}
	more, err := w.pruneOnce(ctx, time.Now())
	if err != nil {
		w.opts.Log.Warn("could not apply the retention; tacho will try again", "cause", err)
	}
	if err != nil || !more {
		w.nextPrune = time.Now().Add(min(pruneEvery, cmp.Or(w.opts.Retention, pruneEvery)))
	}
}

func (w *Writer) pruneOnce(ctx context.Context, now time.Time) (more bool, err error) {
	retention := w.opts.Retention
	w.clock.advance(now, now.Sub(w.clockRead), retention)
	w.clockRead = now
	// The clock is followed without a retention too, for the day that one is set.
	if err := w.file.saveClock(ctx, w.clock); err != nil || retention == 0 {
		return false, err
	}
	before := w.clock.earliest(now).Add(-retention)
	if w.clock.Doubted.IsZero() {
		w.loggedHeld = false
	} else if !w.loggedHeld {
		w.loggedHeld = w.logHeld(ctx, before, now.Add(-retention))
	}
	return w.file.prune(ctx, before, w.clock.Spared)
}

// logHeld names the requests that only the doubted clock calls too old, and
// reports whether there are any.
func (w *Writer) logHeld(ctx context.Context, from, to time.Time) bool {
	var held int64
	err := w.file.sql.QueryRowContext(ctx, "SELECT count(*) FROM requests WHERE started_at >= ? AND started_at < ?",
		from.UnixMicro(), to.UnixMicro()).Scan(&held)
	if err != nil || held == 0 {
		return false
	}
	w.opts.Log.Warn("retention holds back requests, as the clock is far ahead of the database; check the clock",
		"requests", held,
		"database_time", w.clock.Trusted.UTC().Format(time.RFC3339),
		"pruned_within", (probation(w.opts.Retention) - w.clock.DoubtedFor).Round(time.Second))
	return true
}
