package alert

import (
	"context"
	"time"

	"tacho/store/record"
)

// A source is a [window] as a [tacho/report.Source].
type source struct {
	upstream string
	// requests are in order of their start.
	requests []*record.Request
	samples  []record.ServerSample
	traits   []record.Trait
	// watched is the time that is being judged.
	watched record.Span
}

func (s *source) Facts(_ context.Context, span record.Span) (*record.Facts, error) {
	facts := &record.Facts{Traits: s.traits}
	if !span.To.After(s.watched.From) {
		return facts, nil
	}
	facts.Uptime = []record.Uptime{{Upstream: s.upstream, Span: s.watched}}
	for _, r := range s.requests {
		facts.Lookback = max(facts.Lookback, r.Span().Duration())
		if span.Contains(r.StartedAt) {
			facts.Requests++
		}
	}
	return facts, nil
}

func (s *source) Requests(_ context.Context, span record.Span, visit func(*record.Request) error, _ ...string) error {
	// The writer may be reading the same records, and a visitor may change its own.
	var copied record.Request
	for _, r := range s.requests {
		if !span.Contains(r.StartedAt) {
			continue
		}
		copied = *r
		if err := visit(&copied); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) ServerSamples(_ context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	for _, sample := range s.samples {
		if !span.Contains(sample.To) {
			continue
		}
		if err := visit(&sample); err != nil {
			return err
		}
	}
	return nil
}

// GPUSamples has none: no alert rests on them.
func (*source) GPUSamples(context.Context, record.Span, func(*record.GPUSample) error) error {
	return nil
}

// FirstSeen knows no history: no alert rests on it.
func (*source) FirstSeen(context.Context, record.Sighting) (time.Time, error) {
	return time.Time{}, nil
}
