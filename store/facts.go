package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"tacho/store/record"
)

// Facts returns what is known about span besides its requests.
func (db *DB) Facts(ctx context.Context, span record.Span) (*record.Facts, error) {
	f, err := db.Background(ctx, span)
	if err != nil {
		return nil, err
	}
	var longestMS float64
	err = db.sql.QueryRowContext(ctx, `SELECT
		(SELECT count(*) FROM requests WHERE started_at >= ? AND started_at < ?),
		(SELECT coalesce(max(latency_ms), 60000) FROM requests WHERE latency_ms > 60000)`,
		span.From.UnixMicro(), span.To.UnixMicro()).Scan(&f.Requests, &longestMS)
	if err != nil {
		return nil, db.explain(err)
	}
	f.Lookback = time.Duration(longestMS * float64(time.Millisecond))
	return f, nil
}

// Background is Facts without Requests and Lookback, which cost a pass over the requests.
func (db *DB) Background(ctx context.Context, span record.Span) (*record.Facts, error) {
	var f record.Facts
	for _, read := range []func() error{
		func() (err error) { f.Uptime, err = db.uptime(ctx, span); return err },
		func() error { return collect(ctx, db, &f.Traits, "traits ORDER BY rowid") },
		func() error { return collect(ctx, db, &f.Notes, "notes ORDER BY id") },
		func() (err error) { f.Calibrations, err = db.Calibrations(ctx); return err },
		func() error { return db.counters(ctx, span, &f.Counters) },
		func() error { return db.losses(ctx, span, &f.Losses) },
	} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return &f, nil
}

func (db *DB) counters(ctx context.Context, span record.Span, into *[]record.Counters) error {
	return db.query(ctx, func(rows *sql.Rows) error {
		var c record.Counters
		err := rows.Scan(&c.Upstream, &c.Lost, &c.Other)
		*into = append(*into, c)
		return err
	}, "SELECT upstream, sum(lost), sum(other) FROM counters WHERE at >= ? AND at < ? GROUP BY upstream",
		span.From.Truncate(time.Minute).UnixMicro(), span.To.UnixMicro())
}

func (db *DB) losses(ctx context.Context, span record.Span, into *[]record.Loss) error {
	return db.query(ctx, func(rows *sql.Rows) error {
		var loss record.Loss
		var at int64
		err := rows.Scan(&loss.Upstream, &at, &loss.Lost)
		loss.Minute = time.UnixMicro(at).UTC()
		*into = append(*into, loss)
		return err
	}, "SELECT upstream, at, lost FROM counters WHERE at >= ? AND at < ? AND lost > 0 ORDER BY at",
		span.From.Truncate(time.Minute).UnixMicro(), span.To.UnixMicro())
}

// Calibrations returns them all, oldest first.
func (db *DB) Calibrations(ctx context.Context) (all []record.Calibration, err error) {
	err = db.query(ctx, func(rows *sql.Rows) error {
		var result []byte
		var c record.Calibration
		if err := rows.Scan(&result); err != nil {
			return err
		}
		err := json.Unmarshal(result, &c)
		all = append(all, c)
		return err
	}, "SELECT result FROM calibrations ORDER BY at")
	return all, err
}
