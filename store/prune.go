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

func (fb *fileBackend) readClock(ctx context.Context) error {
	now := time.Now()
	clock, err := fb.file.loadClock(ctx, now)
	if err == nil {
		err = fb.file.saveClock(ctx, clock)
	}
	if err != nil {
		return err
	}
	fb.clock = clock
	fb.clockRead = now
	return nil
}

// Prune deletes one batch, if that is due. Its failure holds back no record.
func (fb *fileBackend) Prune(ctx context.Context, retention time.Duration) {
	if time.Now().Before(fb.nextPrune) || fb.moved() || fb.catchingUp(retention) {
		return
	}
	more, err := fb.pruneOnce(ctx, time.Now(), retention)
	if err != nil {
		fb.log.Warn("could not apply the retention; tacho will try again", "cause", err)
	}
	if err != nil || !more {
		fb.nextPrune = time.Now().Add(min(pruneEvery, cmp.Or(retention, pruneEvery)))
	}
}

func (fb *fileBackend) pruneOnce(ctx context.Context, now time.Time, retention time.Duration) (more bool, err error) {
	fb.clock.advance(now, now.Sub(fb.clockRead), retention)
	fb.clockRead = now
	// The clock is followed without a retention too, for the day that one is set.
	if err := fb.file.saveClock(ctx, fb.clock); err != nil || retention == 0 {
		return false, err
	}
	before := fb.clock.earliest(now).Add(-retention)
	if fb.clock.Doubted.IsZero() {
		fb.loggedHeld = false
	} else if !fb.loggedHeld {
		fb.loggedHeld = fb.logHeld(ctx, before, now.Add(-retention), retention)
	}
	return fb.file.prune(ctx, before, fb.clock.Spared)
}

// logHeld names the requests that only the doubted clock calls too old, and
// reports whether there are any.
func (fb *fileBackend) logHeld(ctx context.Context, from, to time.Time, retention time.Duration) bool {
	var held int64
	err := fb.file.sql.QueryRowContext(ctx, "SELECT count(*) FROM requests WHERE started_at >= ? AND started_at < ?",
		from.UnixMicro(), to.UnixMicro()).Scan(&held)
	if err != nil || held == 0 {
		return false
	}
	fb.log.Warn("retention holds back requests, as the clock is far ahead of the database; check the clock",
		"requests", held,
		"database_time", fb.clock.Trusted.UTC().Format(time.RFC3339),
		"pruned_within", (probation(retention) - fb.clock.DoubtedFor).Round(time.Second))
	return true
}
