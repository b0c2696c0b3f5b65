package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// settleTime is how long after an hour it is rolled up. Rows arrive at their end, and each
	// that comes later costs making the hour again.
	settleTime = 10 * time.Minute

	// A span with fewer rows than these is nearly as quickly read, and its rollup would take
	// a large share of the file.
	fewestRows     = 500
	fewestSlotRows = rollup.BusySlot
)

// A roller makes the rollups that a database lacks.
type roller struct {
	db *DB
	// file is what the database's path named when it was opened.
	file fs.FileInfo
	// span is the time that may be rolled up.
	span interval.Interval
	// A span with fewer rows gets no rollup.
	fewestRows, fewestSlotRows int
	// rest is called after each piece of work with how long that took.
	rest func(worked time.Duration)
	made map[interval.Interval]bool
}

// RollUp makes the rollups that the database lacks, so that reports on it are quick at
// once. [KeepRollups] does the same in the background.
func (db *DB) RollUp(ctx context.Context) error {
	r, err := newRoller(db, time.Now(), 0)
	if err != nil {
		return err
	}
	return r.run(ctx)
}

func newRoller(db *DB, now time.Time, retention time.Duration) (*roller, error) {
	file, err := os.Stat(db.path)
	if err != nil {
		return nil, err
	}
	r := &roller{
		db:             db,
		file:           file,
		fewestRows:     fewestRows,
		fewestSlotRows: fewestSlotRows,
		rest:           func(time.Duration) {},
	}
	r.span.To = now.Add(-settleTime).UnixMicro()
	if retention > 0 {
		// What is being pruned would lose its rollup every minute.
		r.span.From = now.Add(-retention).UnixMicro()
	}
	return r, nil
}

// run takes the latest days first, as they are the likeliest to be asked for.
func (r *roller) run(ctx context.Context) error {
	rolled, err := r.db.Rolled(ctx, r.span.Span())
	if err != nil {
		return err
	}
	r.made = map[interval.Interval]bool{}
	for _, span := range rolled {
		r.made[interval.Of(span)] = true
	}
	for before := r.span.To; ; {
		latest, err := r.db.latestRow(ctx, before)
		if err != nil || !latest.Known || latest.V < r.span.From {
			return err
		}
		day := interval.Step(latest.V, rollup.Day.Microseconds())
		if err := r.rollDay(ctx, day); err != nil {
			return err
		}
		before = day.From
	}
}

func (r *roller) rollDay(ctx context.Context, day interval.Interval) error {
	if r.made[day] {
		return nil
	}
	if worth, err := r.db.hasRows(ctx, day, r.fewestRows); !worth {
		return err
	}
	for at := day.From; at < day.To; at += rollup.Hour.Microseconds() {
		if err := r.rollHour(ctx, interval.Step(at, rollup.Hour.Microseconds())); err != nil {
			return err
		}
	}
	if day.Within(r.span) != day {
		return nil
	}
	return r.make(ctx, []interval.Interval{day}, func() (made []*rollup.Rollup, err error) {
		err = rollup.Walk(ctx, r.db, day.Span(), rollup.Options{Detail: true}, func(whole *rollup.Rollup) error {
			made = append(made, whole)
			return nil
		})
		return made, err
	})
}

func (r *roller) rollHour(ctx context.Context, hour interval.Interval) error {
	if r.made[hour] || hour.Within(r.span) != hour {
		return nil
	}
	if worth, err := r.db.hasRows(ctx, hour, r.fewestRows); !worth {
		return err
	}
	slots, err := r.slotsToMake(ctx, hour)
	if err != nil {
		return err
	}
	return r.make(ctx, append(slots, hour), func() ([]*rollup.Rollup, error) {
		return rollup.MakeHour(ctx, r.db, hour.Span(), len(slots) > 0)
	})
}

func (r *roller) slotsToMake(ctx context.Context, hour interval.Interval) (slots []interval.Interval, _ error) {
	if busy, err := r.db.hasRows(ctx, hour, r.fewestSlotRows); !busy {
		return nil, err
	}
	for at := hour.From; at < hour.To; at += rollup.Slot.Microseconds() {
		slot := interval.Step(at, rollup.Slot.Microseconds())
		worth, err := r.db.hasRows(ctx, slot, r.fewestSlotRows)
		if err != nil {
			return nil, err
		}
		if worth && !r.made[slot] {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// make stores the rollups of some spans, and holds no lock while compute reads their rows.
// It claims them first. A row that changes meanwhile deletes the claim, and what was
// computed without it is then not stored.
func (r *roller) make(ctx context.Context, spans []interval.Interval, compute func() ([]*rollup.Rollup, error)) error {
	began := time.Now()
	claim := rand.Text()
	err := r.forEach(ctx, spans, func(tx *sql.Tx, span interval.Interval) error {
		_, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO rollups (width, to_at, claim) VALUES (?, ?, ?)",
			span.Length(), span.To, claim)
		return err
	})
	if err != nil {
		return err
	}
	made, err := compute()
	if err != nil {
		return err
	}
	encoded, err := r.encode(spans, made)
	if err != nil {
		return err
	}
	err = r.forEach(ctx, spans, func(tx *sql.Tx, span interval.Interval) error {
		_, err := tx.ExecContext(ctx, `UPDATE rollups SET claim = NULL, main = ?, detail = ?
			WHERE width = ? AND to_at = ? AND claim = ?`,
			encoded[span].Main, encoded[span].Detail, span.Length(), span.To, claim)
		return err
	})
	r.rest(time.Since(began))
	return err
}

// encode gives an empty rollup to a span whose rows all proved not to count.
func (r *roller) encode(
	spans []interval.Interval, made []*rollup.Rollup,
) (map[interval.Interval]rollup.Encoded, error) {
	encoded := map[interval.Interval]rollup.Encoded{}
	for _, span := range spans {
		chosen := &rollup.Rollup{Span: span, Detail: &rollup.Breakdown{}}
		for _, candidate := range made {
			if candidate.Span == span {
				chosen = candidate
			}
		}
		var err error
		if encoded[span], err = r.db.codec().Encode(chosen); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

var errMoved = errors.New("the database was moved")

// forEach changes the spans' rows in one transaction.
func (r *roller) forEach(
	ctx context.Context, spans []interval.Interval, change func(*sql.Tx, interval.Interval) error,
) error {
	// The writer is emptying the WAL of a file that was moved, and nothing may be added to it.
	if !isAt(r.file, r.db.path) {
		return errMoved
	}
	return r.db.update(ctx, func(tx *sql.Tx) error {
		for _, span := range spans {
			if err := change(tx, span); err != nil {
				return err
			}
		}
		return nil
	})
}

// latestRow returns the time of the last request or GPU sample before then.
func (db *DB) latestRow(ctx context.Context, before int64) (record.Opt[int64], error) {
	var at sql.NullInt64
	err := db.sql.QueryRowContext(ctx, `SELECT CAST(max(at) AS INTEGER) FROM (
		SELECT max(started_at) AS at FROM requests WHERE started_at < ?1
		UNION ALL SELECT max(to_at) FROM gpu_samples WHERE to_at < ?1)`, before).Scan(&at)
	return record.Opt[int64]{V: at.Int64, Known: at.Valid}, db.explain(err)
}

// hasRows reports whether span has that many requests and GPU samples.
func (db *DB) hasRows(ctx context.Context, span interval.Interval, rows int) (has bool, err error) {
	err = db.sql.QueryRowContext(ctx, `SELECT count(*) = ?3 FROM (
		SELECT 1 FROM requests WHERE started_at >= ?1 AND started_at < ?2
		UNION ALL SELECT 1 FROM gpu_samples WHERE to_at >= ?1 AND to_at < ?2 LIMIT ?3)`,
		span.From, span.To, rows).Scan(&has)
	return has, db.explain(err)
}
