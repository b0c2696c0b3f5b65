package store

import (
	"context"
	"database/sql"

	"tacho/store/record"
)

// A reading is something that was sampled or probed. One field is set.
type reading struct {
	traits []record.Trait
	server *record.ServerSample
	gpu    *record.GPUSample
}

// maxReadings is how many wait for a blocked disk: about a day's.
const maxReadings = 30_000

func (w *Writer) enqueue(r reading) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.readings >= maxReadings {
		w.lostReadings++
		return
	}
	w.readings++
	w.queue.readings = append(w.queue.readings, r)
}

// Traits queues those traits that differ from the last stored.
func (w *Writer) Traits(traits []record.Trait) { w.enqueue(reading{traits: traits}) }

// ServerSample queues s.
func (w *Writer) ServerSample(s record.ServerSample) { w.enqueue(reading{server: &s}) }

// GPUSample queues s.
func (w *Writer) GPUSample(s record.GPUSample) { w.enqueue(reading{gpu: &s}) }

func (r reading) write(ctx context.Context, tx *sql.Tx) error {
	switch {
	case r.server != nil:
		return insert(ctx, tx, "server_samples", r.server)
	case r.gpu != nil:
		return insert(ctx, tx, "gpu_samples", r.gpu)
	}
	return addTraits(ctx, tx, r.traits)
}

func addTraits(ctx context.Context, tx *sql.Tx, traits []record.Trait) error {
	for _, t := range traits {
		if _, err := tx.ExecContext(ctx, `INSERT INTO traits (at, upstream, model, key, value, origin)
			SELECT ?1, ?2, nullif(?3, ''), ?4, nullif(?5, ''), ?6
			WHERE ?5 != coalesce((SELECT value FROM traits
				WHERE upstream = ?2 AND model IS nullif(?3, '') AND key = ?4 AND origin = ?6
				ORDER BY rowid DESC LIMIT 1), '')`,
			t.At.UnixMicro(), t.Upstream, t.Model, t.Key, t.Value, t.Origin); err != nil {
			return err
		}
	}
	return nil
}

// currentTraits leaves out those for which a later value is stored. The last row
// is taken for the value in force, so one that comes late would bring back the past.
func currentTraits(ctx context.Context, tx *sql.Tx, traits []record.Trait) ([]record.Trait, error) {
	var current []record.Trait
	for _, t := range traits {
		var outdated bool
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM traits
			WHERE upstream = ? AND model IS nullif(?, '') AND key = ? AND origin = ? AND at > ?)`,
			t.Upstream, t.Model, t.Key, t.Origin, t.At.UnixMicro()).Scan(&outdated)
		if err != nil {
			return nil, err
		}
		if !outdated {
			current = append(current, t)
		}
	}
	return current, nil
}

// ServerSamples calls visit with each sample that ended in span, oldest first.
// It reuses one record.
func (db *DB) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return scan(ctx, db, visit, "server_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at", span.From.UnixMicro(), span.To.UnixMicro())
}

// GPUSamples is like ServerSamples.
func (db *DB) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return scan(ctx, db, visit, "gpu_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at", span.From.UnixMicro(), span.To.UnixMicro())
}
