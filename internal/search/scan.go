package search

import (
	"context"

	"tacho/internal/interval"
	"tacho/store/record"
)

// rowsPerPause is how many rows are read between two calls of [Search.Pause].
const rowsPerPause = 4096

type rows interface {
	Requests(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
}

// A sifter can leave out rows before they are decoded.
type sifter interface {
	Sift(ctx context.Context, scan *Scan, visit func(*record.Request) error) error
}

// A Scan asks for the rows in a query's span. A store may leave out any that cannot match
// the query, or that lie outside the window. It need not, as each is checked again.
type Scan struct {
	Query       record.Query
	NewestFirst bool
	// Fields are those to read, or nil for all.
	Fields []string
	// Window may be nil. It narrows while the scan runs.
	Window *Window
}

func (s *Search) scanOf(span interval.Interval, fields []string) *Scan {
	scan := &Scan{Query: s.query, Fields: fields}
	scan.Query.Span = span.Span()
	return scan
}

// read visits the scan's matches. Only the whole source can be read newest first.
func (s *Search) read(ctx context.Context, from rows, scan *Scan, visit func(*record.Request) error) error {
	if err := s.pause(); err != nil {
		return err
	}
	seen := 0
	check := func(r *record.Request) error {
		seen++
		if seen%rowsPerPause == 0 {
			if err := s.pause(); err != nil {
				return err
			}
		}
		if !s.query.Matches(r) {
			return nil
		}
		return visit(r)
	}
	return sift(ctx, from, scan, check)
}

// sift visits the scan's matches, and maybe other rows of its span.
func sift(ctx context.Context, from rows, scan *Scan, visit func(*record.Request) error) error {
	if store, ok := from.(sifter); ok {
		return store.Sift(ctx, scan, visit)
	}
	if source, ok := from.(Source); ok && scan.NewestFirst {
		return source.Latest(ctx, scan.Query.Span, visit, scan.Fields...)
	}
	return from.Requests(ctx, scan.Query.Span, visit, scan.Fields...)
}

// onlyNames reports whether the query asks for no more than a host, an upstream, a client, a user and a model.
func (s *Search) onlyNames() bool {
	q := &s.query
	return q.Show == "" && !q.Production && q.Preset == nil && q.MinTokens == 0 && q.Combination == nil &&
		q.Error == "" && q.Conversation == "" && q.During == nil
}

func (s *Search) unfiltered() bool { return s.onlyNames() && !HasNames(s.query) && s.query.Host == nil }

// fields are those that decide whether a row matches. Each costs time in every row.
func (s *Search) fields() []string {
	if !s.onlyNames() {
		return record.KindFields()
	}
	// The last four tell what was cut and what failed.
	fields := []string{"started_at", "latency_ms", "purpose", "upstream", "api", "outcome", "truncated", "max_tokens"}
	if s.query.Model != "" {
		fields = append(fields, "model", "served_model")
	}
	if s.query.User != "" {
		fields = append(fields, "user")
	}
	if s.query.Client != "" {
		fields = append(fields, "client", "user_agent", "address", "key_hash")
	}
	return fields
}
