// Package interval does arithmetic on stretches of time, in microseconds since 1970.
package interval

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"tacho/store/record"
)

// An Interval is [From, To).
type Interval struct{ From, To int64 }

// Of converts a span.
func Of(s record.Span) Interval { return Interval{From: s.From.UnixMicro(), To: s.To.UnixMicro()} }

// Span is the reverse of [Of].
func (v Interval) Span() record.Span {
	return record.Span{From: time.UnixMicro(v.From).UTC(), To: time.UnixMicro(v.To).UTC()}
}

// Length is 0 for an interval that ends before it starts.
func (v Interval) Length() int64 { return max(v.To-v.From, 0) }

// Within returns the part of v that lies in other.
func (v Interval) Within(other Interval) Interval {
	return Interval{From: max(v.From, other.From), To: min(v.To, other.To)}
}

// Floor returns the start of the step of that width which holds at. Steps count from 1970.
func Floor(at, width int64) int64 { return at - (at%width+width)%width }

// Step returns the step of that width which holds at.
func Step(at, width int64) Interval {
	from := Floor(at, width)
	return Interval{From: from, To: from + width}
}

// Seconds converts microseconds.
func Seconds(micros int64) float64 { return float64(micros) / 1e6 }

// A Set holds intervals that are sorted, and neither overlap nor touch.
type Set []Interval

// Union sorts list, and reuses its memory.
func Union(list []Interval) Set {
	slices.SortFunc(list, func(a, b Interval) int { return cmp.Compare(a.From, b.From) })
	set := Set(list[:0])
	for _, next := range list {
		set = set.Extend(next)
	}
	return set
}

// Extend adds an interval that starts no earlier than the last.
func (set Set) Extend(next Interval) Set {
	n := len(set)
	switch {
	case n > 0 && next.From <= set[n-1].To:
		set[n-1].To = max(set[n-1].To, next.To)
	case next.Length() > 0:
		set = append(set, next)
	}
	return set
}

// Add adds any interval. It is quick for one near the end.
func (set Set) Add(next Interval) Set {
	if n := len(set); n > 0 && next.From < set[n-1].From {
		return Union(append(set, next))
	}
	return set.Extend(next)
}

// touching returns the part of the set that overlaps v, uncut.
func (set Set) touching(v Interval) Set {
	set = set[sort.Search(len(set), func(i int) bool { return set[i].To > v.From }):]
	return set[:sort.Search(len(set), func(i int) bool { return set[i].From >= v.To })]
}

// Clip returns the part of the set that lies in v.
func (set Set) Clip(v Interval) Set {
	var clipped Set
	for _, part := range set.touching(v) {
		clipped = clipped.Extend(part.Within(v))
	}
	return clipped
}

// Without returns the set less other.
func (set Set) Without(other Set) Set {
	var left Set
	for _, v := range set {
		for _, hole := range other.touching(v) {
			left = left.Extend(Interval{From: v.From, To: hole.From})
			v.From = hole.To
		}
		left = left.Extend(v)
	}
	return left
}

// Overlap is how much of v lies in the set.
func (set Set) Overlap(v Interval) (length int64) {
	for _, part := range set.touching(v) {
		length += part.Within(v).Length()
	}
	return length
}

// Length is that of all the intervals.
func (set Set) Length() (length int64) {
	for _, v := range set {
		length += v.Length()
	}
	return length
}

// Seconds is Length in seconds.
func (set Set) Seconds() float64 { return Seconds(set.Length()) }
