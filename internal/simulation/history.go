package simulation

import (
	"context"
	"slices"
	"time"

	"tacho/store/record"
)

// A History is a database in memory. It is a [tacho/report.Source].
type History struct {
	// Records are in order of their start, and Samples of their end.
	Records []*record.Request
	Samples []*record.ServerSample
	Uptime  []record.Uptime
	Traits  []record.Trait
}

func (h *History) sort() {
	slices.SortStableFunc(h.Records, func(a, b *record.Request) int { return a.StartedAt.Compare(b.StartedAt) })
	slices.SortStableFunc(h.Samples, func(a, b *record.ServerSample) int { return a.To.Compare(b.To) })
}

// within returns the items whose time, by which they are sorted, is in span.
func within[T any](items []*T, span record.Span, at func(*T) time.Time) []*T {
	compare := func(item *T, t time.Time) int { return at(item).Compare(t) }
	from, _ := slices.BinarySearchFunc(items, span.From, compare)
	to, _ := slices.BinarySearchFunc(items, span.To, compare)
	return items[from:max(from, to)]
}

// visitCopies lets visit change what it is given, as it may with a database's rows.
func visitCopies[T any](ctx context.Context, items []*T, visit func(*T) error) error {
	var row T
	for _, item := range items {
		row = *item
		if err := visit(&row); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (h *History) startedIn(span record.Span) []*record.Request {
	return within(h.Records, span, func(r *record.Request) time.Time { return r.StartedAt })
}

// Facts returns what is known about span, besides its rows.
func (h *History) Facts(_ context.Context, span record.Span) (*record.Facts, error) {
	facts := &record.Facts{Requests: len(h.startedIn(span)), Traits: slices.Clone(h.Traits)}
	for _, r := range h.Records {
		facts.Lookback = max(facts.Lookback, r.Span().Duration())
	}
	for _, up := range h.Uptime {
		if up.To.After(span.From) && up.From.Before(span.To) {
			facts.Uptime = append(facts.Uptime, up)
		}
	}
	return facts, nil
}

// Requests visits those that started in span, oldest first, with all their fields.
func (h *History) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, _ ...string,
) error {
	return visitCopies(ctx, h.startedIn(span), visit)
}

// FirstSeen returns the zero time for what no request that generated has shown.
func (h *History) FirstSeen(_ context.Context, key record.Sighting) (time.Time, error) {
	type look struct {
		combination     record.Combination
		client, purpose string
	}
	tried := map[look]bool{}
	for _, r := range h.Records {
		l := look{combination: r.Combination(), client: r.Client, purpose: r.Purpose}
		if tried[l] || r.ErrorKind != "" || !r.API.Generates() {
			continue
		}
		tried[l] = true
		together := l.combination.Together(r.Purpose == record.PurposeTest)
		if key == together || key == r.Sender() || slices.Contains(l.combination.Parts(), key) {
			return r.StartedAt, nil
		}
	}
	return time.Time{}, nil
}

// GPUSamples visits nothing, as no GPU is simulated.
func (*History) GPUSamples(context.Context, record.Span, func(*record.GPUSample) error) error {
	return nil
}

// ServerSamples visits those that ended in span, oldest first.
func (h *History) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return visitCopies(ctx, within(h.Samples, span, func(s *record.ServerSample) time.Time { return s.To }), visit)
}
