package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/internal/interval"
	"tacho/store/internal/roller"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A stored rollup is never out of date: see the function discard_rollups in the schema. Each has its
// [rollup.Version], and a reader of another does without it.

// madeRollups are those of a host and a version, within a span. Its arguments come from [host.within].
const madeRollups = `tacho.rollups
	WHERE host = ? AND version = ? AND to_at > ? AND to_at <= ? AND from_at >= ? AND claim IS NULL`

func (h *host) within(span record.Span) []any {
	return []any{h.key, rollup.Version, span.From, span.To, span.From}
}

// Rolled starts every walk, so none is given a rollup that was read before it began.
func (h *host) Rolled(ctx context.Context, span record.Span) ([]record.Span, error) {
	h.rollups.drop()
	h.listedTo.Store(span.To.UnixMicro())
	return h.spans(ctx, "SELECT from_at, to_at FROM "+madeRollups, h.within(span)...)
}

func (h *host) spans(ctx context.Context, sql string, args ...any) (spans []record.Span, _ error) {
	err := h.store.pool.read(ctx, query{sql: sql, args: args, row: func(rows pgx.Rows) error {
		var span record.Span
		err := rows.Scan(&span.From, &span.To)
		spans = append(spans, interval.Of(span).Span())
		return err
	}})
	return spans, err
}

// A rollupKey is what a rollup is asked for by.
type rollupKey struct {
	span   interval.Interval
	detail bool
}

func (h *host) Rollup(ctx context.Context, span record.Span, detail bool) (*rollup.Rollup, error) {
	key := rollupKey{span: interval.Of(span), detail: detail}
	walking := h.readTo.Swap(key.span.To) == key.span.From
	stored, found := h.rollups.take(key)
	if !found {
		round := h.rollups.drop()
		to := key.span.To
		if walking {
			to = max(to, min(h.listedTo.Load(), endOfRun(key.span)))
		}
		read, err := h.readRollups(ctx, key, to)
		if err != nil {
			return nil, err
		}
		stored, found = read[key]
		delete(read, key)
		h.rollups.keep(round, read)
	}
	if !found {
		return nil, nil
	}
	return roller.Decode(h.store.codec(), stored, span, detail), nil
}

// endOfRun is where a walk will go on with longer rollups than this one, or a month on.
func endOfRun(span interval.Interval) int64 {
	for _, tier := range []time.Duration{rollup.Hour, rollup.Day} {
		if span.Length() < tier.Microseconds() {
			return interval.Step(span.From, tier.Microseconds()).To
		}
	}
	return span.From + 31*rollup.Day.Microseconds()
}

// readRollups reads the first and those of its width that end by then, until it has aheadBytes.
func (h *host) readRollups(ctx context.Context, first rollupKey, to int64) (map[rollupKey]rollup.Encoded, error) {
	const aheadBytes = 1 << 20
	within := h.within(interval.Interval{From: first.span.From, To: to}.Span())
	read := map[rollupKey]rollup.Encoded{}
	err := h.store.pool.read(ctx, query{
		sql: `SELECT from_at, to_at, main, detail FROM (
			SELECT *, sum(length(main) + coalesce(length(detail), 0))
				OVER (ORDER BY to_at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM (SELECT from_at, to_at, main, CASE WHEN ? THEN detail END AS detail
				FROM ` + madeRollups + ` AND to_at - from_at = ?) AS wanted) AS sized
			WHERE coalesce(bytes_before, 0) < ?`,
		args: slices.Concat([]any{first.detail}, within, []any{first.span.Span().Duration(), aheadBytes}),
		row: func(rows pgx.Rows) error {
			var span record.Span
			var stored rollup.Encoded
			err := rows.Scan(&span.From, &span.To, &stored.Main, &stored.Detail)
			read[rollupKey{span: interval.Of(span), detail: first.detail}] = stored
			return err
		},
	})
	return read, err
}
