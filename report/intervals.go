package report

import (
	"cmp"
	"slices"
	"sort"

	"tacho/store/record"
)

// An interval is [from, to) in microseconds since 1970.
type interval struct{ from, to int64 }

func toInterval(s record.Span) interval { return interval{s.From.UnixMicro(), s.To.UnixMicro()} }

func (s *sample) interval() interval { return interval{s.start, s.end} }

// intervals are sorted, and neither overlap nor touch.
type intervals []interval

// union takes over list.
func union(list []interval) intervals {
	slices.SortFunc(list, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	out := intervals(list[:0])
	for _, next := range list {
		out = out.extend(next)
	}
	return out
}

// extend adds an interval that starts no earlier than the last.
func (set intervals) extend(next interval) intervals {
	if n := len(set); n > 0 && next.from <= set[n-1].to {
		set[n-1].to = max(set[n-1].to, next.to)
	} else if next.to > next.from {
		set = append(set, next)
	}
	return set
}

// busyIntervals is the time with a request in flight.
func busyIntervals(samples []*sample) intervals {
	var busy intervals
	for _, s := range samples {
		busy = busy.extend(s.interval())
	}
	return busy
}

// touching returns the part of the set that overlaps v, uncut.
func (set intervals) touching(v interval) intervals {
	set = set[sort.Search(len(set), func(i int) bool { return set[i].to > v.from }):]
	return set[:sort.Search(len(set), func(i int) bool { return set[i].from >= v.to })]
}

func (set intervals) clip(v interval) intervals {
	out := slices.Clone(set.touching(v))
	if len(out) > 0 {
		out[0].from, out[len(out)-1].to = max(out[0].from, v.from), min(out[len(out)-1].to, v.to)
	}
	return out
}

// without returns the set less other.
func (set intervals) without(other intervals) intervals {
	var out intervals
	for _, v := range set {
		for _, hole := range other.touching(v) {
			out, v.from = out.extend(interval{v.from, hole.from}), hole.to
		}
		out = out.extend(v)
	}
	return out
}

// overlap is how much of v lies in the set.
func (set intervals) overlap(v interval) (length int64) {
	for _, part := range set.touching(v) {
		length += min(part.to, v.to) - max(part.from, v.from)
	}
	return length
}

// shareOf is the share of v that lies in the set: for an instant, all or nothing.
func (set intervals) shareOf(v interval) float64 {
	v.to = max(v.to, v.from+1)
	return float64(set.overlap(v)) / float64(v.to-v.from)
}

func (set intervals) length() (length int64) {
	for _, v := range set {
		length += v.to - v.from
	}
	return length
}

func (set intervals) seconds() float64 { return float64(set.length()) / 1e6 }
