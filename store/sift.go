package store

import (
	"context"

	"tacho/internal/search"
	"tacho/store/internal/sieve"
	"tacho/store/record"
)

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
