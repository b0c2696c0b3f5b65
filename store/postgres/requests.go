package postgres

import (
	"context"
	"time"

	"tacho/internal/search"
	"tacho/store/internal/schema"
	"tacho/store/internal/sieve"
	"tacho/store/record"
)

// requestEnd is bounded, so that no latency takes it out of the range of times.
const requestEnd = "started_at + least(greatest(latency_ms, 0), 1e13) * interval '1 millisecond'"

func (h *host) requestPager(
	span record.Span, newestFirst bool, visit func(*record.Request) error, only []string,
) *pager {
	var current record.Request
	var seq record.Opt[int64]
	p := &pager{
		host:        h,
		table:       "requests",
		fields:      append(schema.RequestFields(&current, only), record.Field{Name: "seq", Int: &seq}),
		newestFirst: newestFirst,
		start:       bound{sql: "started_at >= ?", args: []any{span.From}},
		end:         bound{sql: "started_at < ?", args: []any{span.To}},
		visit:       visitCopy(&current, visit),
	}
	p.key = named(p.fields, "started_at", "seq")
	if newestFirst {
		p.start, p.end = p.end, p.start
	}
	return p
}

func (h *host) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	return h.requestPager(span, false, visit, fields).run(ctx)
}

func (h *host) Latest(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	return h.requestPager(span, true, visit, fields).run(ctx)
}

func (h *host) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	p := h.requestPager(scan.Query.Span, scan.NewestFirst, visit, scan.Fields)
	p.sieve = func() sieve.Sieve { return sieve.Of(scan, sieve.PostgreSQL) }
	return p.run(ctx)
}

// fewRequests visits "requests <rest>", which must be few enough to hold at once.
func (s *Store) fewRequests(
	ctx context.Context, visit func(*record.Request) error, only []string, rest string, args ...any,
) error {
	var current record.Request
	fields := schema.RequestFields(&current, only)
	var found packed
	err := s.pool.read(ctx, packing(&found, fields, "requests "+rest, args...))
	for visitCurrent := visitCopy(&current, visit); err == nil && len(found) > 0; {
		found = found.next(fields)
		err = visitCurrent()
	}
	return err
}

func (h *host) Request(ctx context.Context, id string) (found *record.Request, err error) {
	keep := func(r *record.Request) error {
		found = r
		return nil
	}
	// Adding zero keeps the planner from reading all of the host's requests by their start.
	err = h.store.fewRequests(ctx, keep, nil, "WHERE id = ? AND host + 0 = ?", id, h.key)
	return found, err
}

// Find is [store.Finder.Find].
func (s *Store) Find(
	ctx context.Context, hosts, ids []string, visit func(*record.Request) error, fields ...string,
) error {
	stored := make([]string, len(ids))
	for i, id := range ids {
		stored[i] = storable(id)
	}
	return s.fewRequests(ctx, visit, fields,
		"WHERE id = ANY (?) AND host + 0 = ANY (ARRAY(SELECT id FROM tacho.hosts WHERE identity = ANY (?)))",
		stored, hosts)
}

func (h *host) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	const reaches = requestEnd + " > ?"
	ended := at.Add(-margin)
	recent := ended.Add(-schema.LongRequest)
	return h.store.fewRequests(ctx, visit, fields, `WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM tacho.requests WHERE host = ? AND started_at >= ? AND started_at < ? AND `+reaches+`
			UNION ALL
			SELECT ctid FROM tacho.requests WHERE host = ? AND latency_ms > 60000 AND latency_ms > ?
				AND coalesce(started_at) < ? AND `+reaches+`
		)) ORDER BY started_at, seq`,
		h.key, recent, at, ended,
		h.key, float64(schema.LongRequest.Milliseconds()), recent, ended)
}

func (h *host) HasUser(ctx context.Context, span record.Span, user string) (found bool, _ error) {
	err := h.store.pool.read(ctx, scanning(`SELECT EXISTS (SELECT FROM tacho.requests
		WHERE host = ? AND started_at >= ? AND started_at < ? AND "user" = ?)`,
		[]any{h.key, span.From, span.To, user}, &found))
	return found, err
}
