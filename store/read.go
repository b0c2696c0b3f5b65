package store

import (
	"context"

	"tacho/internal/search"
	"tacho/store/internal/sieve"
	"tacho/store/record"
)

// Requests calls visit with each request that started in span, oldest first.
// It reuses records, so visit must copy what it keeps. If fields are named, only
// those and started_at are read.
//
// No transaction is open while visit runs, so it may be slow. Requests that are
// stored meanwhile are left out, as may be those that are pruned.
func (db *DB) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	return db.pageRequests(ctx, oldestFirst(), span, visit, fields)
}

// Latest is like Requests, newest first.
func (db *DB) Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error {
	return db.pageRequests(ctx, newestFirst(), span, visit, fields)
}

// Request returns nil if there is none with that id.
func (db *DB) Request(ctx context.Context, id string) (found *record.Request, err error) {
	keep := func(r *record.Request) error {
		found = r
		return nil
	}
	err = scan(ctx, db, keep, "requests WHERE id = ?", id)
	return found, err
}

// Sift is [DB.Requests] for tacho's own searches. It leaves out most of the rows that the
// scan does not want, which costs far less than decoding them.
func (db *DB) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	p := &pager{db: db, dir: oldestFirst(), visit: visit}
	if scan.NewestFirst {
		p.dir = newestFirst()
	}
	p.sieve = func() sieve.Sieve { return sieve.Of(scan, sieve.SQLite) }
	return p.run(ctx, scan.Query.Span, scan.Fields)
}

// ServerSamples calls visit with each sample that ended in span, oldest first.
// It reuses one record.
func (db *DB) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return scan(ctx, db, visit, "server_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at",
		span.From.UnixMicro(), span.To.UnixMicro())
}

// GPUSamples is like ServerSamples.
func (db *DB) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return scan(ctx, db, visit, "gpu_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at",
		span.From.UnixMicro(), span.To.UnixMicro())
}
