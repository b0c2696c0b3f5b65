package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A cache is a host as a [roller.Cache].
type cache struct{ *host }

// Rolled leaves out the parts of a day that has a rollup. A roller never looks at them, and a busy host has
// a hundred thousand a year.
func (c cache) Rolled(ctx context.Context, span record.Span) ([]record.Span, error) {
	return c.spans(ctx, `
		WITH made AS (SELECT from_at, to_at, to_at - from_at = '24 hours' AS is_day FROM `+madeRollups+`)
		SELECT from_at, to_at FROM made
		WHERE is_day OR date_bin('24 hours', from_at, 'epoch') NOT IN (SELECT from_at FROM made WHERE is_day)`,
		c.within(span)...)
}

func (c cache) LatestRow(ctx context.Context, before int64) (record.Opt[int64], error) {
	var at pgtype.Timestamptz
	err := c.store.pool.read(ctx, scanning(`SELECT greatest(
		(SELECT started_at FROM tacho.requests WHERE host = ? AND started_at < ? ORDER BY 1 DESC LIMIT 1),
		(SELECT to_at FROM tacho.gpu_samples WHERE host = ? AND to_at < ? ORDER BY 1 DESC LIMIT 1))`,
		[]any{c.key, time.UnixMicro(before), c.key, time.UnixMicro(before)}, &at))
	return record.Opt[int64]{V: at.Time.UnixMicro(), Known: at.Valid}, err
}

func (c cache) HasRows(ctx context.Context, within interval.Interval, rows int) (bool, error) {
	span := within.Span()
	var found int
	err := c.store.pool.read(ctx, scanning(`SELECT count(*) FROM (
		SELECT FROM tacho.requests WHERE host = ? AND started_at >= ? AND started_at < ?
		UNION ALL SELECT FROM tacho.gpu_samples WHERE host = ? AND to_at >= ? AND to_at < ? LIMIT ?) AS some_rows`,
		[]any{c.key, span.From, span.To, c.key, span.From, span.To, rows}, &found))
	return found == rows, err
}

// Claim also deletes what earlier versions made of the spans. It leaves later versions', so that the two
// processes of a handover do not undo each other's work for ever.
func (c cache) Claim(ctx context.Context, spans []interval.Interval, claim string) error {
	batch := c.lockingBatch()
	for _, claimed := range spans {
		span := claimed.Span()
		batch.Queue("DELETE FROM tacho.rollups WHERE host = $1 AND version <= $2 AND from_at = $3 AND to_at = $4",
			c.key, rollup.Version, span.From, span.To)
		batch.Queue(`INSERT INTO tacho.rollups (host, version, from_at, to_at, afterglow, claim)
			VALUES ($1, $2, $3, $4, $5, $6)`, c.key, rollup.Version, span.From, span.To, rollup.Afterglow, claim)
	}
	return c.send(ctx, batch)
}

func (c cache) Fill(ctx context.Context, rollups map[interval.Interval]rollup.Encoded, claim string) error {
	batch := c.lockingBatch()
	for claimed, encoded := range rollups {
		span := claimed.Span()
		batch.Queue(`UPDATE tacho.rollups SET claim = NULL, main = $1, detail = $2
			WHERE host = $3 AND from_at = $4 AND to_at = $5 AND claim = $6`,
			encoded.Main, encoded.Detail, c.key, span.From, span.To, claim)
	}
	return c.send(ctx, batch)
}

// lockingBatch starts by waiting for every transaction that has changed the host's rows. It updates the row
// rather than only locking it, so that one with an older snapshot fails where it would miss the claim.
func (c cache) lockingBatch() *pgx.Batch {
	var batch pgx.Batch
	batch.Queue("UPDATE tacho.hosts SET name = name WHERE id = $1", c.key)
	return &batch
}

func (c cache) send(ctx context.Context, batch *pgx.Batch) error {
	return c.store.pool.update(ctx, func(tx pgx.Tx) error { return tx.SendBatch(ctx, batch).Close() })
}
