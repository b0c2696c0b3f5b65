package rollup

import (
	"cmp"
	"iter"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// A flight is a request's time at the server. All of a slot's are held at once, so it is small.
type flight struct {
	interval.Interval
	model string
	marks record.Marks
	// ready is when its model had been loaded. The others are as in an entry.
	ready, firstToken, lastToken, queueTime int64
	// decoding is when its tokens were made, as closely as that is known. It is empty if none was.
	decoding                            interval.Interval
	prompt, uncached, completion, limit int32
	starved                             bool
	// mayBeCached is the part of uncached that repeated an earlier prompt, where the reply gives no cached count.
	mayBeCached int32
	// unwanted does not pass the filter of a walk for samples.
	unwanted bool
}

func newFlight(e *entry) flight {
	f := flight{
		prompt:     int32(e.prompt.V),
		Interval:   e.server,
		model:      e.kind.Served,
		marks:      e.kind.Marks,
		ready:      e.server.From + e.loadTime,
		firstToken: e.firstToken,
		lastToken:  e.lastToken,
		queueTime:  e.queueTime,
		completion: int32(e.completion.V),
		uncached:   int32(e.uncached()),
		limit:      int32(e.kind.Cap.Tokens),
		starved:    e.starved,
	}
	if !e.cached.Known {
		f.mayBeCached = int32(e.repeated.V)
	}
	switch {
	case f.seen():
		f.decoding = interval.Interval{From: f.firstToken, To: f.lastToken}
	case f.starved || !f.takesSlot():
		f.decoding = interval.Interval{From: f.To, To: f.To}
	case e.decodeTime > 0:
		f.decoding = interval.Interval{From: max(f.To-e.decodeTime, f.ready+1), To: f.To}
	default:
		f.decoding = interval.Interval{From: f.ready, To: f.To}
	}
	return f
}

// lasting gives a request that took no time a moment, for its tokens to fall in.
func (f *flight) lasting() interval.Interval {
	return interval.Interval{From: f.From, To: max(f.To, f.From+1)}
}

// shareIn is the share of its time that lies in set.
func (f *flight) shareIn(set interval.Set) float64 {
	return float64(set.Overlap(f.lasting())) / float64(f.lasting().Length())
}

// seen reports whether its tokens were seen as they were made.
func (f *flight) seen() bool { return f.firstToken > 0 }

// takesSlot reports whether it asked the server to generate, and was not turned away.
func (f *flight) takesSlot() bool {
	return f.Length() > 0 && !f.marks.Has(record.Scoring|record.Refused)
}

func sortByStart(flights []flight) {
	slices.SortStableFunc(flights, func(a, b flight) int { return cmp.Compare(a.From, b.From) })
}

// A group is some flights in order of start, and their ends in order.
type group struct {
	flights []*flight
	ends    []int64
}

func newGroup(flights []*flight) group {
	g := group{flights: flights, ends: make([]int64, len(flights))}
	for i, f := range flights {
		g.ends[i] = f.To
	}
	slices.Sort(g.ends)
	return g
}

// where returns those that pass. Mostly all do, and then nothing is sorted again.
func (g group) where(keep func(*flight) bool) group {
	fails := func(f *flight) bool { return !keep(f) }
	if !slices.ContainsFunc(g.flights, fails) {
		return g
	}
	return newGroup(slices.DeleteFunc(slices.Clone(g.flights), fails))
}

// steps yields the parts of span in order, each with the number in flight. It stops at the last end.
func (g group) steps(span interval.Interval) iter.Seq2[interval.Interval, int] {
	return func(yield func(interval.Interval, int) bool) {
		last := span.From
		for started, ended := 0, 0; ended < len(g.ends); {
			level := max(started-ended, 0)
			// On a tie the end comes first, so that back-to-back requests read 1.
			now := g.ends[ended]
			if started < len(g.flights) && g.flights[started].From < now {
				now = g.flights[started].From
				started++
			} else {
				ended++
			}
			during := interval.Interval{From: last, To: now}.Within(span)
			if during.Length() > 0 && !yield(during, level) {
				return
			}
			last = now
		}
	}
}

func (g group) levels(span interval.Interval) (levels Levels) {
	for during, level := range g.steps(span) {
		if level > 0 {
			levels.add(level, during.Length())
		}
	}
	return levels
}

// endsWithin reports whether any ended strictly inside v.
func (g group) endsWithin(v interval.Interval) bool {
	next, _ := slices.BinarySearch(g.ends, v.From+1)
	return next < len(g.ends) && g.ends[next] < v.To
}
