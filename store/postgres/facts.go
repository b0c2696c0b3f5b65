package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tacho/store/internal/silence"
	"tacho/store/record"
)

func (h *host) Facts(ctx context.Context, span record.Span) (*record.Facts, error) {
	var f record.Facts
	var longestMS float64
	err := h.readFacts(ctx, span, &f, scanning(`SELECT
		(SELECT count(*) FROM tacho.requests WHERE host = ? AND started_at >= ? AND started_at < ?),
		(SELECT coalesce(max(latency_ms), 60000) FROM tacho.requests WHERE host = ? AND latency_ms > 60000)`,
		[]any{h.key, span.From, span.To, h.key}, &f.Requests, &longestMS))
	if err != nil {
		return nil, err
	}
	f.Lookback = time.Duration(longestMS * float64(time.Millisecond))
	return &f, nil
}

func (h *host) Background(ctx context.Context, span record.Span) (*record.Facts, error) {
	var f record.Facts
	if err := h.readFacts(ctx, span, &f); err != nil {
		return nil, err
	}
	return &f, nil
}

// readFacts reads the background, and runs more queries in the same round trip.
func (h *host) readFacts(ctx context.Context, span record.Span, f *record.Facts, more ...query) error {
	const touching = `uptime WHERE host = ? AND to_at >= ? AND from_at < ? AND (run = 'import') = ?
		ORDER BY upstream COLLATE "C", run COLLATE "C"`
	var unbroken []record.Uptime
	var prunedBefore pgtype.Timestamptz
	err := h.store.pool.read(ctx, append(more,
		collecting(&f.Uptime, touching, h.key, span.From, span.To, false),
		collecting(&unbroken, touching, h.key, span.From, span.To, true),
		collecting(&f.Traits, "traits WHERE host = ? ORDER BY seq", h.key),
		collecting(&f.Notes, "notes WHERE coalesce(host, 0) = ? ORDER BY seq", h.key),
		scanning("SELECT pruned_before FROM tacho.hosts WHERE id = ?", []any{h.key}, &prunedBefore),
		h.calibrations(&f.Calibrations),
		h.counters(span, &f.Counters),
		h.losses(span, &f.Losses),
	)...)
	if err != nil {
		return err
	}
	pieces, err := silence.Split(ctx, unbroken, h.probeRequest)
	if err != nil {
		return err
	}
	f.Uptime = append(f.Uptime, pieces...)
	for i := range f.Uptime {
		// A host goes on sending the whole of a run that began before the store was pruned.
		if run := &f.Uptime[i]; run.From.Before(prunedBefore.Time) {
			run.From = prunedBefore.Time.UTC()
		}
	}
	f.Uptime = slices.DeleteFunc(f.Uptime, func(run record.Uptime) bool {
		return run.Duration() < 0 || run.To.Before(span.From) || !run.From.Before(span.To)
	})
	return nil
}

// probeRequest is a [silence.Finder].
func (h *host) probeRequest(ctx context.Context, p silence.Probe) (request record.Span, found bool, _ error) {
	order := "ASC"
	if p.Latest {
		order = "DESC"
	}
	err := h.store.pool.read(ctx, query{
		sql: `SELECT started_at, ` + requestEnd + ` FROM tacho.requests
			WHERE host = ? AND started_at > ? AND started_at <= ? AND coalesce(upstream, ?) = ?
			ORDER BY started_at ` + order + " LIMIT 1",
		args: []any{h.key, p.Within.From, p.Within.To, record.DefaultUpstream, p.Upstream},
		row: func(rows pgx.Rows) error {
			found = true
			return rows.Scan(&request.From, &request.To)
		},
	})
	return record.Span{From: request.From.UTC(), To: request.To.UTC()}, found, err
}

func (h *host) calibrations(into *[]record.Calibration) query {
	return query{
		sql:  "SELECT result::text FROM tacho.calibrations WHERE host = ? ORDER BY at",
		args: []any{h.key},
		row: func(rows pgx.Rows) error {
			var c record.Calibration
			err := json.Unmarshal(rows.RawValues()[0], &c)
			*into = append(*into, c)
			return err
		},
	}
}

func (h *host) counters(span record.Span, into *[]record.Counters) query {
	return query{
		sql: `SELECT upstream, sum(lost)::bigint, sum(other)::bigint FROM tacho.counters
			WHERE host = ? AND at >= ? AND at < ? GROUP BY upstream ORDER BY upstream COLLATE "C"`,
		args: []any{h.key, span.From.Truncate(time.Minute), span.To},
		row: func(rows pgx.Rows) error {
			var c record.Counters
			err := rows.Scan(&c.Upstream, &c.Lost, &c.Other)
			*into = append(*into, c)
			return err
		},
	}
}

func (h *host) losses(span record.Span, into *[]record.Loss) query {
	return query{
		sql: `SELECT upstream, at, lost FROM tacho.counters
			WHERE host = ? AND at >= ? AND at < ? AND lost > 0 ORDER BY at, upstream COLLATE "C"`,
		args: []any{h.key, span.From.Truncate(time.Minute), span.To},
		row: func(rows pgx.Rows) error {
			var loss record.Loss
			err := rows.Scan(&loss.Upstream, &loss.Minute, &loss.Lost)
			loss.Minute = loss.Minute.UTC()
			*into = append(*into, loss)
			return err
		},
	}
}
