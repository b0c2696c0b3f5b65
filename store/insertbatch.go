package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"tacho/store/record"
)

// An insertion is one batch on its way into a transaction.
type insertion struct {
	tx      *sql.Tx
	receipt Receipt
	seen    sightings
	// counters are the batch's, and its refused requests.
	counters counters
}

// insertBatch adds b to tx. A row that is refused holds back no other. But if a newer
// format is to blame, a newer tacho can store it, and insertBatch fails.
func (db *DB) insertBatch(ctx context.Context, tx *sql.Tx, b *Batch) (Receipt, error) {
	if b.ID != "" {
		isNew, err := claimBatch(ctx, tx, b)
		if err != nil {
			return Receipt{}, err
		}
		if !isNew {
			return Receipt{Duplicate: true}, nil
		}
		late := *b
		if late.Traits, err = currentTraits(ctx, tx, b.Traits); err != nil {
			return Receipt{}, err
		}
		b = &late
	}
	in := &insertion{tx: tx, seen: sightings{}}
	err := in.addAll(ctx, b)
	if refused(err) || err == nil && in.receipt.Refusal != nil {
		if err := db.checkFormat(ctx, tx); err != nil {
			return Receipt{}, err
		}
	}
	return in.receipt, err
}

// claimBatch notes b's ID in the transaction that stores it.
func claimBatch(ctx context.Context, tx *sql.Tx, b *Batch) (isNew bool, err error) {
	result, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO meta (key, value) VALUES ('kept ' || ?, ?)",
		b.ID, len(b.Requests))
	if err != nil {
		return false, err
	}
	added, err := result.RowsAffected()
	return added > 0, err
}

func (in *insertion) addAll(ctx context.Context, b *Batch) error {
	in.counters.addList(b.Counts)
	if err := in.addRequests(ctx, b.Requests); err != nil {
		return err
	}
	if err := in.tolerate(in.seen.write(ctx, in.tx)); err != nil {
		return err
	}
	if err := in.addReadings(ctx, b); err != nil {
		return err
	}
	for _, r := range b.Runs {
		if err := in.tolerate(extendUptime(ctx, in.tx, r.Upstream, run{id: r.ID, Span: r.Span})); err != nil {
			return err
		}
	}
	for _, c := range in.counters.list() {
		if err := in.tolerate(addCount(ctx, in.tx, c)); err != nil {
			return err
		}
	}
	return nil
}

func (in *insertion) addRequests(ctx context.Context, list []*record.Request) error {
	if len(list) < groupSize {
		return in.addSingly(ctx, list)
	}
	groups, err := newGroupInserter(ctx, in.tx, list)
	if err != nil {
		return err
	}
	var rest []*record.Request
	for group := range slices.Chunk(list, groupSize) {
		if len(group) < groupSize {
			rest = append(rest, group...)
			break
		}
		switch err := groups.add(ctx, group); {
		case err == nil:
			for _, r := range group {
				in.seen.add(r)
			}
		case refused(err):
			rest = append(rest, group...)
		default:
			return err
		}
	}
	return in.addSingly(ctx, rest)
}

// addSingly costs more for each request, but tells which are refused.
func (in *insertion) addSingly(ctx context.Context, list []*record.Request) error {
	if len(list) == 0 {
		return nil
	}
	requests, err := newInserter[record.Request](ctx, in.tx, "requests")
	if err != nil {
		return err
	}
	for _, r := range list {
		_, err := requests.add(ctx, r)
		switch {
		case err == nil:
			in.seen.add(r)
		case refused(err) && !schemaMismatch(err):
			in.counters.lose(r.Upstream, time.Now())
			in.receipt.RefusedRequests++
			in.receipt.Refusal = err
		default:
			return err
		}
	}
	return nil
}

func (in *insertion) addReadings(ctx context.Context, b *Batch) error {
	for i := range b.ServerSamples {
		if err := in.tolerate(insert(ctx, in.tx, "server_samples", &b.ServerSamples[i])); err != nil {
			return err
		}
	}
	for i := range b.GPUSamples {
		if err := in.tolerate(insert(ctx, in.tx, "gpu_samples", &b.GPUSamples[i])); err != nil {
			return err
		}
	}
	for _, t := range b.Traits {
		if err := in.tolerate(addTraits(ctx, in.tx, []record.Trait{t})); err != nil {
			return err
		}
	}
	return nil
}

// tolerate counts a refusal of anything but a request, and returns any other error.
func (in *insertion) tolerate(err error) error {
	if !refused(err) {
		return err
	}
	in.receipt.RefusedOthers++
	in.receipt.Refusal = err
	return nil
}

func addCount(ctx context.Context, tx *sql.Tx, c Count) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO counters (at, upstream, lost, other) VALUES (?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET lost = lost + excluded.lost, other = other + excluded.other`,
		c.Minute.UnixMicro(), c.Upstream, c.Lost, c.Other)
	return err
}

func extendUptime(ctx context.Context, tx *sql.Tx, upstream string, r run) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO uptime (upstream, run, from_at, to_at) VALUES (?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET from_at = min(from_at, excluded.from_at), to_at = max(to_at, excluded.to_at)`,
		upstream, r.id, r.From.UnixMicro(), r.To.UnixMicro())
	return err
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
