package store

import (
	"context"
	"database/sql"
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

// Looking for imported copies must not cost a pass over the requests, or rollups would
// save nothing. So it reads a page of each database at each of a few moments.
const overlapProbes = 64

// importedFrom reports whether other has a request that was imported here.
func (db *DB) importedFrom(ctx context.Context, other *DB) (bool, error) {
	var from, to, otherFrom, otherTo sql.NullInt64
	err := db.sql.QueryRowContext(ctx, "SELECT min(from_at), max(to_at) FROM uptime WHERE run GLOB 'import*'").
		Scan(&from, &to)
	if err != nil || !from.Valid {
		return false, db.explain(err)
	}
	err = other.sql.QueryRowContext(ctx, `SELECT
		(SELECT CAST(min(started_at) AS INTEGER) FROM requests WHERE started_at >= ?1),
		(SELECT CAST(max(started_at) AS INTEGER) FROM requests WHERE started_at <= ?2)`, from, to).
		Scan(&otherFrom, &otherTo)
	if err != nil || !otherFrom.Valid || !otherTo.Valid {
		return false, other.explain(err)
	}
	step := (otherTo.Int64-otherFrom.Int64)/overlapProbes + 1
	for at := otherFrom.Int64; at <= otherTo.Int64; at += step {
		if shared, err := db.sharesWith(ctx, other, at, at+step); shared || err != nil {
			return shared, err
		}
		if shared, err := other.sharesWith(ctx, db, at, at+step); shared || err != nil {
			return shared, err
		}
	}
	return false, nil
}

// sharesWith reports whether other has any of the first requests between two moments.
func (db *DB) sharesWith(ctx context.Context, other *DB, from, to int64) (bool, error) {
	var page []record.Request
	var current record.Request
	keep := func() error {
		page = append(page, current)
		return nil
	}
	err := scanFields(ctx, db, []record.Field{{Name: "id", Text: &current.ID}}, keep,
		"requests WHERE started_at >= ? AND started_at < ? ORDER BY started_at LIMIT ?", from, to, comparedAtOnce)
	if err != nil {
		return false, err
	}
	copies, _, err := db.compare(ctx, page, other)
	return len(copies) > 0, err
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
	if len(fields) > 0 && !slices.Contains(fields, "id") {
		return p.DB.Requests(ctx, span, p.renaming(visit), fields...)
	}
	return p.member.distinct(ctx, visit, func(visit func(*record.Request) error) error {
		return p.DB.Requests(ctx, span, visit, fields...)
	})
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
	scan := func(db *DB, ctx context.Context, _ record.Span, visit func(*record.Request) error, only ...string) error {
		return db.Reaching(ctx, at, margin, visit, only...)
	}
	return m.requests(ctx, scan, startsBefore, record.Span{}, visit, fields)
}
