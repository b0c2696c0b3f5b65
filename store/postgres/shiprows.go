package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/store"
	"tacho/store/internal/schema"
	"tacho/store/record"
)

// A delivery is one shipment on its way into a transaction. Rows that change in place only ever
// grow here, so a host that is restored from a backup takes nothing back.
type delivery struct {
	tx      pgx.Tx
	host    int32
	refusal error
}

func (d *delivery) addAll(ctx context.Context, s *store.Shipment) error {
	for _, add := range []func() error{
		func() error { return d.addRequests(ctx, s.Requests) },
		func() error { return deliver(ctx, d, table{name: "server_samples"}, s.ServerSamples) },
		func() error { return deliver(ctx, d, table{name: "gpu_samples"}, s.GPUSamples) },
		func() error { return deliver(ctx, d, table{name: "traits"}, s.Traits) },
		func() error { return deliver(ctx, d, table{name: "notes"}, s.Notes) },
		func() error { return d.addRuns(ctx, s.Runs) },
		func() error { return d.addCounts(ctx, s.Counts, s.Pruned) },
		func() error { return d.addSightings(ctx, s.Sightings) },
		func() error { return d.addCalibrations(ctx, s.Calibrations) },
	} {
		if err := add(); err != nil {
			return err
		}
	}
	return nil
}

func deliver[T any, P schema.Row[T]](ctx context.Context, d *delivery, into table, rows []T) error {
	result, err := insertRows[T, P](ctx, d.tx, into, d.host, rows)
	if result.refusal != nil {
		d.refusal = result.refusal
	}
	return err
}

// addRequests counts as lost those that are refused.
func (d *delivery) addRequests(ctx context.Context, requests []record.Request) error {
	result, err := insertRows(ctx, d.tx, table{name: "requests"}, d.host, requests)
	if err != nil || result.refusal == nil {
		return err
	}
	d.refusal = result.refusal
	for _, i := range result.refused {
		// Its own time may be what was refused.
		_, err := d.tx.Exec(ctx, `INSERT INTO tacho.counters AS stored (host, at, upstream, lost, other, refused)
			VALUES ($1, date_trunc('minute', now()), coalesce(nullif($2, ''), $3), 1, 0, 1)
			ON CONFLICT (host, at, upstream) DO UPDATE SET lost = stored.lost + 1, refused = stored.refused + 1`,
			d.host, storable(requests[i].Upstream), record.DefaultUpstream)
		if err != nil {
			return err
		}
	}
	return nil
}

type sentRun store.Run

func (r *sentRun) Fields() []record.Field {
	return append(r.Uptime.Fields(), record.Field{Name: "run", Text: &r.ID})
}

func (d *delivery) addRuns(ctx context.Context, runs []store.Run) error {
	rows := make([]sentRun, len(runs))
	for i, run := range runs {
		rows[i] = sentRun(run)
	}
	err := deliver(ctx, d, table{name: "uptime", onConflict: `(host, upstream, run) DO UPDATE
		SET from_at = least(stored.from_at, excluded.from_at), to_at = greatest(stored.to_at, excluded.to_at)`}, rows)
	imported := func(run store.Run) bool { return strings.HasPrefix(run.ID, "import ") }
	if err != nil || !slices.ContainsFunc(runs, imported) {
		return err
	}
	// An import joins earlier ones' runs into a new one.
	_, err = d.tx.Exec(ctx, `DELETE FROM tacho.uptime AS part USING tacho.uptime AS whole
		WHERE part.host = $1 AND whole.host = $1 AND part.upstream = whole.upstream
		AND part.run LIKE 'import %' AND whole.run LIKE 'import %'
		AND whole.from_at < part.from_at AND whole.to_at >= part.to_at`, d.host)
	return err
}

type sentCount struct {
	at                  time.Time
	upstream            string
	lost, other, pruned record.Opt[int64]
}

func sentCountOf(c store.Count) sentCount {
	return sentCount{
		at:       c.Minute,
		upstream: c.Upstream,
		lost:     record.Some(c.Lost),
		other:    record.Some(c.Other),
		pruned:   record.Some[int64](0),
	}
}

func (c *sentCount) Fields() []record.Field {
	return []record.Field{
		{Name: "at", Time: &c.at},
		{Name: "upstream", Text: &c.upstream},
		{Name: "lost", Int: &c.lost},
		{Name: "other", Int: &c.other},
		{Name: "pruned", Int: &c.pruned},
	}
}

// addCounts keeps lost the sum of what the host lost, what it pruned unsent and what was refused here.
func (d *delivery) addCounts(ctx context.Context, counts, pruned []store.Count) error {
	into := table{name: "counters", onConflict: `(host, at, upstream) DO UPDATE SET
		lost = greatest(stored.lost - stored.pruned - stored.refused, excluded.lost - excluded.pruned)
			+ greatest(stored.pruned, excluded.pruned) + stored.refused,
		pruned = greatest(stored.pruned, excluded.pruned), other = greatest(stored.other, excluded.other)`}
	add := func(list []store.Count, arePruned bool) error {
		rows := make([]sentCount, len(list))
		for i, c := range list {
			rows[i] = sentCountOf(c)
			if arePruned {
				rows[i].pruned = rows[i].lost
			}
		}
		return deliver(ctx, d, into, rows)
	}
	if err := add(counts, false); err != nil {
		return err
	}
	return add(pruned, true)
}

func (d *delivery) addSightings(ctx context.Context, sightings []store.Seen) error {
	return deliver(ctx, d, table{name: "sightings", onConflict: `(host, key) DO UPDATE
		SET first_at = least(stored.first_at, excluded.first_at),
		last_at = greatest(stored.last_at, excluded.last_at)`}, sightings)
}

type sentCalibration struct {
	id, result string
	at         time.Time
}

func (c *sentCalibration) Fields() []record.Field {
	return []record.Field{{Name: "id", Text: &c.id}, {Name: "at", Time: &c.at}, {Name: "result", Text: &c.result}}
}

// addCalibrations takes a calibration's later states, which end later and have more levels.
func (d *delivery) addCalibrations(ctx context.Context, calibrations []record.Calibration) error {
	for _, c := range calibrations {
		var stored []byte
		err := d.tx.QueryRow(ctx, "SELECT (SELECT result::text FROM tacho.calibrations WHERE host = $1 AND id = $2)",
			d.host, storable(c.ID)).Scan(&stored)
		if err != nil {
			return err
		}
		var known record.Calibration
		isKnown := json.Unmarshal(stored, &known) == nil
		if isKnown && (known.Span.To.After(c.Span.To) || len(known.Levels) > len(c.Levels)) {
			continue
		}
		result, err := json.Marshal(&c)
		if err != nil {
			return err
		}
		into := table{
			name:       "calibrations",
			onConflict: "(host, id) DO UPDATE SET at = excluded.at, result = excluded.result",
			json:       "result",
		}
		rows := []sentCalibration{{id: c.ID, at: c.Span.From, result: string(result)}}
		if err := deliver(ctx, d, into, rows); err != nil {
			return err
		}
	}
	return nil
}
