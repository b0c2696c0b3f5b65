package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"tacho/store/record"
)

// Looking for imported copies must not cost a pass over the requests, or rollups would
// save nothing. So it reads a page of each database at each of a few moments.
const overlapProbes = 64

// mayOverlap reports whether a request was exported from one host and imported into another.
func (s *Set) mayOverlap(ctx context.Context) (bool, error) {
	for _, m := range s.members {
		others := slices.DeleteFunc(slices.Clone(s.members), func(o *member) bool { return o.about.ID == m.about.ID })
		// What was imported may be a small part of either side, so both sides are probed.
		if shared, err := m.sharesAny(ctx, others, m.about.Imported); shared || err != nil {
			return shared, err
		}
		for _, imports := range importsOf(others) {
			if shared, err := m.sharesAny(ctx, imports.members, imports.span); shared || err != nil {
				return shared, err
			}
		}
	}
	return false, nil
}

// importers are members whose imports overlap in time.
type importers struct {
	members []*member
	span    record.Span
}

func importsOf(members []*member) (groups []importers) {
	members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.about.Imported.To.IsZero() })
	slices.SortFunc(members, func(a, b *member) int { return a.about.Imported.From.Compare(b.about.Imported.From) })
	for _, m := range members {
		if len(groups) == 0 || m.about.Imported.From.After(groups[len(groups)-1].span.To) {
			groups = append(groups, importers{span: m.about.Imported})
		}
		last := &groups[len(groups)-1]
		last.members = append(last.members, m)
		last.span = last.span.Cover(m.about.Imported)
	}
	return groups
}

// sharesAny reports whether the others have one of a sample of m's requests in span, ends included.
func (m *member) sharesAny(ctx context.Context, others []*member, span record.Span) (bool, error) {
	if len(others) == 0 || span.To.IsZero() {
		return false, nil
	}
	span.To = span.To.Add(time.Microsecond)
	last, err := m.firstPage(ctx, Member.Latest, span, 1)
	if err != nil || len(last) == 0 {
		return false, err
	}
	var step time.Duration
	for {
		page, err := m.firstPage(ctx, Member.Requests, span, comparedAtOnce)
		if err != nil {
			return false, err
		}
		copies, _, err := m.compare(ctx, page, others)
		if err != nil || len(copies) > 0 || len(page) < comparedAtOnce {
			return len(copies) > 0, err
		}
		if step == 0 {
			step = last[0].StartedAt.Sub(page[0].StartedAt)/overlapProbes + time.Microsecond
		}
		span.From = page[0].StartedAt.Add(step)
		if end := page[len(page)-1].StartedAt; end.After(span.From) {
			span.From = end
		}
	}
}

// firstPage returns the ids and starts of up to that many of a scan's requests.
func (m *member) firstPage(
	ctx context.Context, scan requestScan, span record.Span, size int,
) (page []record.Request, _ error) {
	err := scan(m.Member, ctx, span, func(r *record.Request) error {
		page = append(page, *r)
		if len(page) == size {
			return errStopped
		}
		return nil
	}, "id", "started_at")
	if errors.Is(err, errStopped) {
		err = nil
	}
	return page, err
}
