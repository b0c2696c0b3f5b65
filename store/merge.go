package store

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"tacho/internal/search"
	"tacho/store/record"
)

var errStopped = errors.New("the merge stopped")

// A memberScan calls visit with each of a member's rows, in order.
type memberScan[T any] func(m *member, visit func(*T) error) error

// merge visits the rows of each member's scan in one order.
func merge[T any](s *Set, before func(a, b *T) bool, visit func(*T) error, scan memberScan[T]) error {
	if len(s.members) == 1 {
		return scan(s.members[0], visit)
	}
	var failed error
	heads := make([]*T, len(s.members))
	nexts := make([]func() (*T, bool), len(s.members))
	for i, m := range s.members {
		next, stop := iter.Pull(func(yield func(*T) bool) {
			err := scan(m, func(row *T) error {
				if !yield(row) {
					return errStopped
				}
				return nil
			})
			if !errors.Is(err, errStopped) {
				failed = errors.Join(failed, err)
			}
		})
		defer stop()
		nexts[i] = next
		heads[i], _ = next() // nil at the end
	}
	for failed == nil {
		first := -1
		for i, head := range heads {
			if head != nil && (first < 0 || before(head, heads[first])) {
				first = i
			}
		}
		if first < 0 {
			break
		}
		if err := visit(heads[first]); err != nil {
			return err
		}
		heads[first], _ = nexts[first]()
	}
	return failed
}

type requestScan func(Member, context.Context, record.Span, func(*record.Request) error, ...string) error

func startsBefore(a, b *record.Request) bool { return a.StartedAt.Before(b.StartedAt) }
func startsAfter(a, b *record.Request) bool  { return a.StartedAt.After(b.StartedAt) }

// requests visits each request once, under an id that no other has.
func (s *Set) requests(
	ctx context.Context, scan requestScan, before func(a, b *record.Request) bool,
	span record.Span, visit func(*record.Request) error, fields []string,
) error {
	several := len(s.members) > 1 || len(s.members) == 1 && len(s.members[0].earlier) > 0
	if several && len(fields) > 0 {
		fields = append(slices.Clip(fields), "id", "started_at")
	}
	return merge(s, before, visit, func(m *member, visit func(*record.Request) error) error {
		return m.distinct(ctx, visit, func(visit func(*record.Request) error) error {
			return scan(m.Member, ctx, span, visit, fields...)
		})
	})
}

// Requests is [DB.Requests].
func (s *Set) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	return s.requests(ctx, Member.Requests, startsBefore, span, visit, fields)
}

// Latest is [DB.Latest].
func (s *Set) Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error {
	return s.requests(ctx, Member.Latest, startsAfter, span, visit, fields)
}

// Sift is [DB.Sift].
func (s *Set) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	before := startsBefore
	if scan.NewestFirst {
		before = startsAfter
	}
	sift := func(db Member, ctx context.Context, _ record.Span, to func(*record.Request) error, only ...string) error {
		own := *scan
		own.Fields = only
		return db.Sift(ctx, &own, to)
	}
	return s.having(scan.Query.Upstream).requests(ctx, sift, before, scan.Query.Span, visit, scan.Fields)
}

// having leaves out the members that cannot have an upstream called name@host.
// No sieve can do that, as every one of them stores it as name.
func (s *Set) having(upstream string) *Set {
	renames := func(m *member) bool { return slices.Contains(slices.Collect(maps.Values(m.renamed)), upstream) }
	if !slices.ContainsFunc(s.members, renames) {
		return s
	}
	return &Set{members: slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool {
		return !renames(m) && !slices.Contains(m.about.Upstreams, upstream)
	})}
}

// Request is [DB.Request]. It takes the ids that [Set.Requests] gives.
func (s *Set) Request(ctx context.Context, id string) (*record.Request, error) {
	for _, m := range s.members {
		r, err := m.Request(ctx, id)
		if own, ok := strings.CutSuffix(id, record.OnHost("", m.host)); ok && r == nil && err == nil {
			r, err = m.Request(ctx, own)
		}
		if err != nil {
			return nil, err
		}
		if r != nil {
			r.ID = id
			m.rename(&r.Upstream)
			return r, nil
		}
	}
	return nil, nil
}

// GPUSamples is [DB.GPUSamples]. The report takes samples that overlap as one.
func (s *Set) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	before := func(a, b *record.GPUSample) bool { return a.To.Before(b.To) }
	return merge(s, before, visit, func(m *member, visit func(*record.GPUSample) error) error {
		return renamedPart{Member: m.Member, member: m}.GPUSamples(ctx, span, visit)
	})
}

// ServerSamples is [DB.ServerSamples].
func (s *Set) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	before := func(a, b *record.ServerSample) bool { return a.To.Before(b.To) }
	return merge(s, before, visit, func(m *member, visit func(*record.ServerSample) error) error {
		return renamedPart{Member: m.Member, member: m}.ServerSamples(ctx, span, visit)
	})
}

// FirstSeen is [DB.FirstSeen].
func (s *Set) FirstSeen(ctx context.Context, key record.Sighting) (first time.Time, _ error) {
	for _, m := range s.members {
		at, err := m.FirstSeen(ctx, key)
		if err != nil {
			return at, err
		}
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first, nil
}

// Facts is [DB.Facts].
func (s *Set) Facts(ctx context.Context, span record.Span) (*record.Facts, error) {
	return s.joinFacts(func(m Member) (*record.Facts, error) { return m.Facts(ctx, span) })
}

// Background is [DB.Background].
func (s *Set) Background(ctx context.Context, span record.Span) (*record.Facts, error) {
	return s.joinFacts(func(m Member) (*record.Facts, error) { return m.Background(ctx, span) })
}

func (s *Set) joinFacts(read func(Member) (*record.Facts, error)) (*record.Facts, error) {
	all := &record.Facts{Hosts: s.hosts()}
	var notes [][]record.Note
	for _, m := range s.members {
		f, err := read(m.Member)
		if err != nil || len(s.members) == 1 {
			return f, err
		}
		m.addFacts(all, f)
		notes = append(notes, f.Notes)
	}
	all.Notes = joinNotes(notes)
	slices.SortStableFunc(all.Traits, func(a, b record.Trait) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Upstream, b.Upstream))
	})
	slices.SortStableFunc(all.Calibrations, func(a, b record.Calibration) int {
		return a.Span.From.Compare(b.Span.From)
	})
	return all, nil
}

// addFacts may repeat uptime, traits and calibrations, which changes no figure.
func (m *member) addFacts(all, f *record.Facts) {
	all.Requests += f.Requests
	all.Lookback = max(all.Lookback, f.Lookback)
	for _, u := range f.Uptime {
		m.rename(&u.Upstream)
		all.Uptime = append(all.Uptime, u)
	}
	for _, t := range f.Traits {
		m.rename(&t.Upstream)
		all.Traits = append(all.Traits, t)
	}
	for _, c := range f.Calibrations {
		m.rename(&c.Upstream)
		all.Calibrations = append(all.Calibrations, c)
	}
	for _, c := range f.Counters {
		m.rename(&c.Upstream)
		// Only a copy has the same upstream, and the later copy has counted more.
		i := slices.IndexFunc(all.Counters, func(o record.Counters) bool { return o.Upstream == c.Upstream })
		if i >= 0 {
			all.Counters[i].Lost = max(all.Counters[i].Lost, c.Lost)
			all.Counters[i].Other = max(all.Counters[i].Other, c.Other)
		} else {
			all.Counters = append(all.Counters, c)
		}
	}
	copied := map[string]bool{}
	for _, loss := range all.Losses {
		copied[loss.Upstream] = true
	}
	for _, loss := range f.Losses {
		m.rename(&loss.Upstream)
		if !copied[loss.Upstream] {
			all.Losses = append(all.Losses, loss)
		}
	}
}
