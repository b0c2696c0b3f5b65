// Package search lists and counts the requests that match a [record.Query].
//
// Rollups are its index. They give the total, and say which days, hours and slots are worth
// reading, so that the cost follows the size of the answer and not that of the database.
package search

import (
	"context"
	"errors"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Source is where the records are kept. The store's also have rollups, and can sift rows.
type Source interface {
	rows
	Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	Request(ctx context.Context, id string) (*record.Request, error)
}

// An indexed source has rollups.
type indexed interface {
	Parts(ctx context.Context) ([]rollup.Source, error)
}

// A Search is one query's work on one source. It remembers what it has counted, so it
// serves one reply.
type Search struct {
	// Pause, if set, is called between pieces of work, and may let others take a turn.
	Pause func() error

	source Source
	query  record.Query
	order  Order
	span   interval.Interval
	parts  []*part
	// stored are the spans for which any part has a rollup.
	stored spans
}

// New prepares a search. The order is that of [Search.Page].
func New(ctx context.Context, source Source, q record.Query, order Order) (*Search, error) {
	s := &Search{source: source, query: q, order: order, span: interval.Of(q.Span)}
	// Rows and rollups must agree about the edges, and have only microseconds.
	s.query.Span = s.span.Span()
	quick, ok := source.(indexed)
	if !ok {
		s.parts = []*part{{rows: source, tallies: map[interval.Interval]tally{}}}
		return s, nil
	}
	parts, err := quick.Parts(ctx)
	if err != nil {
		return nil, err
	}
	var all []record.Span
	for _, p := range parts {
		rolled, err := p.Rolled(ctx, s.query.Span)
		if err != nil {
			return nil, err
		}
		all = append(all, rolled...)
		s.parts = append(s.parts, &part{
			rows:    p,
			rollups: p,
			stored:  newSpans(rolled),
			tallies: map[interval.Interval]tally{},
		})
	}
	s.stored = newSpans(all)
	return s, nil
}

// Each visits every match, oldest first. It may reuse the record.
func (s *Search) Each(ctx context.Context, visit func(*record.Request) error) error {
	if s.unfiltered() {
		// One scan sees all of an import or none, and rollups would have nothing to skip.
		return s.read(ctx, s.source, s.scanOf(s.span, nil), visit)
	}
	return s.each(ctx, s.span, Scan{}, visit)
}

var errEnough = errors.New("the search has found enough")

// unlessEnough is nil for a scan that was ended on purpose.
func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// each takes its fields and its direction from like.
func (s *Search) each(ctx context.Context, span interval.Interval, like Scan, visit func(*record.Request) error) error {
	if s.stored.has(span) {
		if t, err := s.tally(ctx, span); err != nil || t.matches == 0 {
			return err
		}
	}
	pieces := s.stored.split(span)
	if pieces == nil {
		scan := s.scanOf(span, like.Fields)
		scan.NewestFirst = like.NewestFirst
		return s.read(ctx, s.source, scan, visit)
	}
	if like.NewestFirst {
		slices.Reverse(pieces)
	}
	for _, piece := range pieces {
		if err := s.each(ctx, piece, like, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) pause() error {
	if s.Pause == nil {
		return nil
	}
	return s.Pause()
}

// HasNames reports whether q names an upstream, a client, a user or a model.
func HasNames(q record.Query) bool {
	return q.Upstream != "" || q.Client != "" || q.User != "" || q.Model != ""
}

// NamesMatch reports whether any request in q's span goes by q's names. If none does, they
// may be parts of names, which takes a report to tell.
func NamesMatch(ctx context.Context, source Source, q record.Query) (bool, error) {
	names := record.Query{
		Span:     q.Span,
		Rules:    q.Rules,
		Upstream: q.Upstream,
		Client:   q.Client,
		User:     q.User,
		Model:    q.Model,
	}
	s, err := New(ctx, source, names, Order{Column: ByTime})
	if err != nil {
		return false, err
	}
	err = s.each(ctx, s.span, Scan{Fields: s.fields()}, func(*record.Request) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}
