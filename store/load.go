package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"tacho/store/record"
)

// A Loader adds records that were made elsewhere. After an error its methods do
// nothing, and Load returns that error.
type Loader struct {
	ctx      context.Context
	tx       *sql.Tx
	requests *inserter[record.Request]
	gpus     *inserter[record.GPUSample]
	seen     sightings
	err      error
}

// Load stores all that fill adds, or nothing.
func (db *DB) Load(ctx context.Context, fill func(*Loader) error) error {
	return db.update(ctx, func(tx *sql.Tx) error {
		requests, err := newInserter[record.Request](ctx, tx, "requests")
		if err != nil {
			return err
		}
		gpus, err := newInserter[record.GPUSample](ctx, tx, "gpu_samples")
		if err != nil {
			return err
		}
		l := &Loader{ctx: ctx, tx: tx, requests: requests, gpus: gpus, seen: sightings{}}
		if err := fill(l); err != nil {
			return err
		}
		l.do(func() error { return l.seen.write(ctx, tx) })
		return l.err
	})
}

func (l *Loader) do(step func() error) {
	if l.err == nil {
		l.err = step()
	}
}

// Request adds r, and reports whether its id was new.
func (l *Loader) Request(r *record.Request) (added bool) {
	l.do(func() (err error) {
		added, err = l.requests.add(l.ctx, r)
		return err
	})
	if added {
		l.seen.add(r)
	}
	if len(l.seen) >= maxBatch {
		l.do(func() error { return l.seen.write(l.ctx, l.tx) })
	}
	return added
}

// Uptime widens the upstream's uptime of that name to cover span.
func (l *Loader) Uptime(name string, u record.Uptime) {
	l.do(func() error { return extendUptime(l.ctx, l.tx, u.Upstream, run{id: name, Span: u.Span}) })
}

// GPUSample adds s.
func (l *Loader) GPUSample(s *record.GPUSample) {
	l.do(func() error {
		_, err := l.gpus.add(l.ctx, s)
		return err
	})
}

// ServerSample adds s.
func (l *Loader) ServerSample(s *record.ServerSample) {
	l.do(func() error { return insert(l.ctx, l.tx, "server_samples", s) })
}

// Traits adds those that differ from the last stored.
func (l *Loader) Traits(traits []record.Trait) {
	l.do(func() error { return addTraits(l.ctx, l.tx, traits) })
}

// Calibration stores c, in place of an earlier state of it.
func (l *Loader) Calibration(c *record.Calibration) {
	l.do(func() error {
		result, err := json.Marshal(c)
		if err == nil {
			_, err = l.tx.ExecContext(l.ctx, "INSERT OR REPLACE INTO calibrations (id, at, result) VALUES (?, ?, ?)",
				c.ID, c.Span.From.UnixMicro(), string(result))
		}
		return err
	})
}

// Note adds n, and sets its ID.
func (l *Loader) Note(n *record.Note) {
	l.do(func() error {
		err := l.tx.QueryRowContext(l.ctx, `INSERT INTO notes (at, text, corrects) SELECT ?1, ?2, ?3
			WHERE ?3 IS NULL OR ?3 IN (SELECT id FROM notes) RETURNING id`,
			n.At.UnixMicro(), n.Text, sql.NullInt64{Int64: n.Corrects.V, Valid: n.Corrects.Known}).Scan(&n.ID.V)
		n.ID.Known = err == nil
		if errors.Is(err, sql.ErrNoRows) {
			return fmt.Errorf("there is no note %d to correct; reports show each note's number", n.Corrects.V)
		}
		return err
	})
}
