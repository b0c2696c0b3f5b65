package store

import (
	"context"
	"database/sql"
	"errors"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A central store that has the same rows as a file can take its rollups, which saves making them twice.

// EncodedRollup is [DB.Rollup] as it is stored. Main is nil if it has gone or is damaged.
func (db *DB) EncodedRollup(ctx context.Context, span record.Span) (stored rollup.Encoded, err error) {
	err = db.sql.QueryRowContext(ctx, `SELECT CAST(main AS BLOB), CAST(detail AS BLOB) FROM rollups
		WHERE width = ? AND to_at = ?`, span.Duration().Microseconds(), span.To.UnixMicro()).
		Scan(&stored.Main, &stored.Detail)
	if err = db.explain(err); errors.Is(err, sql.ErrNoRows) || damagedCache(err) {
		return rollup.Encoded{}, nil
	}
	if err != nil || !db.codec().Intact(stored) {
		return rollup.Encoded{}, err
	}
	return stored, nil
}

// A Checksum tells whether two databases have the same rows in a span: the requests that started in
// it, and the GPU samples that ended in it. Each sum is of those times, in microseconds within their second.
type Checksum struct{ Requests, RequestSum, Samples, SampleSum int64 }

// Checksum reads only indexes.
func (db *DB) Checksum(ctx context.Context, span record.Span) (c Checksum, err error) {
	err = db.sql.QueryRowContext(ctx, `SELECT * FROM
		(SELECT count(*), coalesce(sum(started_at % 1000000), 0)
			FROM requests WHERE started_at >= ?1 AND started_at < ?2),
		(SELECT count(*), coalesce(sum(to_at % 1000000), 0) FROM gpu_samples WHERE to_at >= ?1 AND to_at < ?2)`,
		span.From.UnixMicro(), span.To.UnixMicro()).Scan(&c.Requests, &c.RequestSum, &c.Samples, &c.SampleSum)
	return c, db.explain(err)
}
