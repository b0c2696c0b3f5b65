package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"tacho/internal/search"
	"tacho/store/record"
	"tacho/store/rollup"
)

// Parts returns sources of rollups that share no upstream: here, the database itself.
func (db *DB) Parts(context.Context) ([]rollup.Source, error) { return []rollup.Source{db}, nil }

// Parts returns one for each host, in order of name. But where a request may be in two databases, only
// its row can show that. So copies are one part that has no rollups, and so is a whole set
// in which one host has imported from another.
func (s *Set) Parts(ctx context.Context) ([]rollup.Source, error) {
	overlap, err := s.mayOverlap(ctx)
	if overlap || err != nil {
		return []rollup.Source{mergedRows{s}}, err
	}
	byHost := map[string][]*member{}
	for _, m := range s.members {
		byHost[m.host] = append(byHost[m.host], m)
	}
	var parts []rollup.Source
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		if copies := byHost[host]; len(copies) > 1 {
			parts = append(parts, mergedRows{&Set{members: copies}})
		} else {
			parts = append(parts, renamedPart{Member: copies[0].Member, member: copies[0]})
		}
	}
	return parts, nil
}

// A renamedPart is a database with its upstreams under the set's names.
type renamedPart struct {
	Member
	member *member
}

func (p renamedPart) renaming(visit func(*record.Request) error) func(*record.Request) error {
	return func(r *record.Request) error {
		p.member.rename(&r.Upstream)
		return visit(r)
	}
}

func (p renamedPart) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	if len(fields) > 0 && !slices.Contains(fields, "id") {
		return p.Member.Requests(ctx, span, p.renaming(visit), fields...)
	}
	return p.member.distinct(ctx, visit, func(visit func(*record.Request) error) error {
		return p.Member.Requests(ctx, span, visit, fields...)
	})
}

func (p renamedPart) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	return p.Member.Sift(ctx, scan, p.renaming(visit))
}

func (p renamedPart) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	return p.Member.Reaching(ctx, at, margin, p.renaming(visit), fields...)
}

func (p renamedPart) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return p.Member.GPUSamples(ctx, span, func(sample *record.GPUSample) error {
		p.member.rename(&sample.Upstream)
		return visit(sample)
	})
}

func (p renamedPart) ServerSamples(
	ctx context.Context, span record.Span, visit func(*record.ServerSample) error,
) error {
	return p.Member.ServerSamples(ctx, span, func(sample *record.ServerSample) error {
		p.member.rename(&sample.Upstream)
		return visit(sample)
	})
}

func (p renamedPart) Rollup(ctx context.Context, span record.Span, detail bool) (*rollup.Rollup, error) {
	r, err := p.Member.Rollup(ctx, span, detail)
	if r != nil {
		r.Rename(p.member.rename)
	}
	return r, err
}

// mergedRows are a set's rows, each once.
type mergedRows struct{ *Set }

func (mergedRows) Rolled(context.Context, record.Span) ([]record.Span, error) { return nil, nil }

func (mergedRows) Rollup(context.Context, record.Span, bool) (*rollup.Rollup, error) { return nil, nil }

func (m mergedRows) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	scan := func(db Member, ctx context.Context, _ record.Span, to func(*record.Request) error, only ...string) error {
		return db.Reaching(ctx, at, margin, to, only...)
	}
	return m.requests(ctx, scan, startsBefore, record.Span{}, visit, fields)
}
