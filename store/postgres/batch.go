package postgres

import (
	"context"
	"slices"
	"time"

	"tacho/store"
	"tacho/store/internal/schema"
	"tacho/store/internal/sighted"
	"tacho/store/record"
)

// An insertion is a [store.Batch] on its way into a transaction. Where a shipment has rows as they stand,
// a batch has changes: its counts add, and its traits may repeat.
type insertion struct {
	delivery
	receipt store.Receipt
}

func (in *insertion) addBatch(ctx context.Context, b *store.Batch) error {
	if b.ID != "" {
		tag, err := in.tx.Exec(ctx, "INSERT INTO tacho.batches (host, id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
			in.host, storable(b.ID))
		in.receipt.Duplicate = tag.RowsAffected() == 0
		if err != nil || in.receipt.Duplicate {
			return err
		}
	}
	lost, err := in.addSighted(ctx, b.Requests)
	if err != nil {
		return err
	}
	for _, add := range []func() error{
		func() error { return addOthers(ctx, in, table{name: "server_samples"}, b.ServerSamples...) },
		func() error { return addOthers(ctx, in, table{name: "gpu_samples"}, b.GPUSamples...) },
		func() error { return in.addChanges(ctx, b.Traits, b.ID != "") },
		func() error { return in.widenRuns(ctx, b.Runs) },
		func() error { return in.addToCounters(ctx, slices.Concat(b.Counts, lost)) },
	} {
		if err := add(); err != nil {
			return err
		}
	}
	return nil
}

// addOthers adds rows that are no requests.
func addOthers[T any, P schema.Row[T]](ctx context.Context, in *insertion, into table, rows ...T) error {
	result, err := insertRows[T, P](ctx, in.tx, into, in.host, rows)
	if result.refusal != nil {
		in.receipt.RefusedOthers += int64(len(result.refused))
		in.receipt.Refusal = result.refusal
	}
	return err
}

// addSighted adds requests and their sightings, and returns a count for each that was refused.
func (in *insertion) addSighted(ctx context.Context, list []*record.Request) (lost []store.Count, _ error) {
	requests := make([]record.Request, len(list))
	for i, r := range list {
		requests[i] = *r
	}
	result, err := insertRows(ctx, in.tx, table{name: "requests"}, in.host, requests)
	if err != nil {
		return nil, err
	}
	in.receipt.RefusedRequests = int64(len(result.refused))
	in.receipt.Refusal = result.refusal
	seen := sighted.Set{}
	for i, r := range list {
		if _, refused := slices.BinarySearch(result.refused, i); refused {
			count := record.Counters{Upstream: r.Upstream, Lost: 1}
			lost = append(lost, store.Count{Minute: time.Now().Truncate(time.Minute), Counters: count})
		} else {
			seen.Add(r)
		}
	}
	var sightings []store.Seen
	for key, span := range seen.Spans() {
		sightings = append(sightings, store.Seen{Key: key, Span: span})
	}
	return lost, in.counted(in.addSightings(ctx, sightings))
}

// counted moves a refusal from the delivery to the receipt, and passes err on.
func (in *insertion) counted(err error) error {
	if in.refusal != nil {
		in.receipt.RefusedOthers++
		in.receipt.Refusal = in.refusal
		in.refusal = nil
	}
	return err
}

// addChanges leaves out a trait that repeats the last of its name, and a late one that would bring back the past.
func (in *insertion) addChanges(ctx context.Context, traits []record.Trait, late bool) error {
	for _, t := range traits {
		var last string
		var outdated bool
		err := in.tx.QueryRow(ctx, `
			SELECT coalesce((array_agg(value ORDER BY seq DESC))[1], ''), coalesce(max(at) > $1, false)
			FROM tacho.traits
			WHERE host = $2 AND upstream = $3 AND coalesce(model, '') = $4 AND key = $5 AND origin = $6`,
			t.At, in.host, storable(t.Upstream), storable(t.Model), storable(string(t.Key)), storable(string(t.Origin)),
		).Scan(&last, &outdated)
		if err != nil {
			return err
		}
		if last == storable(t.Value) || late && outdated {
			continue
		}
		if err := addOthers(ctx, in, table{name: "traits"}, t); err != nil {
			return err
		}
	}
	return nil
}

// widenRuns adds one at a time, as two may be pieces of one run. So does addToCounters.
func (in *insertion) widenRuns(ctx context.Context, runs []store.Run) error {
	for _, run := range runs {
		if err := in.counted(in.addRuns(ctx, []store.Run{run})); err != nil {
			return err
		}
	}
	return nil
}

func (in *insertion) addToCounters(ctx context.Context, counts []store.Count) error {
	into := table{name: "counters", onConflict: `(host, at, upstream) DO UPDATE
		SET lost = stored.lost + excluded.lost, other = stored.other + excluded.other`}
	for _, c := range counts {
		if err := addOthers(ctx, in, into, sentCountOf(c)); err != nil {
			return err
		}
	}
	return nil
}
