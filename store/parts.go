package store

import (
	"context"
	"slices"
	"time"

	"tacho/store/record"
	"tacho/store/rollup"
)

// Parts returns sources of rollups that share no upstream: here, the database itself.
func (db *DB) Parts(context.Context) ([]rollup.Source, error) { return []rollup.Source{db}, nil }

// Parts returns one for each database. But where a request may be in two of them, only
// its row can show that, and the set is one part that has no rollups.
func (s *Set) Parts(ctx context.Context) ([]rollup.Source, error) {
	overlap, err := s.mayOverlap(ctx)
	if overlap || err != nil {
		return []rollup.Source{mergedRows{s}}, err
	}
	parts := make([]rollup.Source, len(s.members))
	for i, m := range s.members {
		parts[i] = renamedPart{DB: m.DB, member: m}
	}
	return parts, nil
}

// mayOverlap reports whether the set has copies of one database, or a request that was
// exported from one and imported into another.
func (s *Set) mayOverlap(ctx context.Context) (bool, error) {
	for i, m := range s.members {
		if slices.ContainsFunc(s.members[:i], func(other *member) bool { return other.key == m.key }) {
			return true, nil
		}
		for _, other := range slices.Concat(s.members[:i], s.members[i+1:]) {
			if shared, err := m.importedFrom(ctx, other.DB); shared || err != nil {
				return shared, err
			}
		}
	}
	return false, nil
}

// importedFrom reports whether the first request of any import is in other too.
func (db *DB) importedFrom(ctx context.Context, other *DB) (bool, error) {
	var firsts []record.Request
	err := collect(ctx, db, &firsts,
		"requests WHERE started_at IN (SELECT from_at FROM uptime WHERE run GLOB 'import*') GROUP BY started_at")
	for i := 0; err == nil && i < len(firsts); i++ {
		var twin *record.Request
		twin, err = other.Request(ctx, firsts[i].ID)
		if twin != nil && twin.StartedAt.Equal(firsts[i].StartedAt) {
			return true, nil
		}
	}
	return false, err
}

// A renamedPart is a database with its upstreams under the set's names.
type renamedPart struct {
	*DB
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
	return p.DB.Requests(ctx, span, p.renaming(visit), fields...)
}

func (p renamedPart) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	return p.DB.Reaching(ctx, at, margin, p.renaming(visit), fields...)
}

func (p renamedPart) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return p.DB.GPUSamples(ctx, span, func(sample *record.GPUSample) error {
		p.member.rename(&sample.Upstream)
		return visit(sample)
	})
}

func (p renamedPart) Rollup(ctx context.Context, span record.Span, detail bool) (*rollup.Rollup, error) {
	r, err := p.DB.Rollup(ctx, span, detail)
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
	scan := func(db *DB, ctx context.Context, _ record.Span, visit func(*record.Request) error, fields ...string) error {
		return db.Reaching(ctx, at, margin, visit, fields...)
	}
	return m.requests(ctx, scan, time.Time.Before, record.Span{}, visit, fields)
}
