package rollup

import (
	"tacho/internal/interval"
	"tacho/store/record"
)

// sound reports whether r's parts agree with each other, and have the shapes that readers
// rely on. A checksum cannot tell that bytes are whole but were never this rollup's.
func (r *Rollup) sound() bool {
	var requests int64
	for _, c := range r.Cells {
		if c.Requests <= 0 || c.First < r.Span.From || c.Last >= r.Span.To {
			return false
		}
		requests += c.Requests
	}
	for _, l := range r.Loads {
		if !l.sound(r.Span) {
			return false
		}
	}
	return r.Overview.sound(r.Span, requests) && (r.Detail == nil || r.Detail.sound(r.Span, requests))
}

func (l *Load) sound(within interval.Interval) bool {
	return l.Span.Length() > 0 && l.Span.Within(within) == l.Span &&
		len(l.Begun) == l.ticks() && len(l.Ended) == l.ticks()
}

func (b *Breakdown) sound(within interval.Interval, requests int64) bool {
	for _, band := range b.Bands {
		if band.At < 1 || band.At > Band(record.MaxCount) {
			return false
		}
	}
	for _, step := range b.Steps {
		if step.At < within.From || step.At >= within.To {
			return false
		}
		requests -= step.Requests
	}
	return requests == 0
}
