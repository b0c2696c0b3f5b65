package rollup

import (
	"tacho/internal/interval"
	"tacho/store/record"
)

// A Load is what one upstream did during one slot, or a part of one. A request
// across its edges is shared out by time.
type Load struct {
	Upstream string
	Span     interval.Interval
	// Levels are the microseconds at each number of requests in flight, but for 0.
	Levels Levels
	Models []ModelLoad

	// These are whole requests' completion tokens, to set against the server's counters:
	// of those in flight at the start, and of those that began and ended in each Tick.
	Entering     int64
	Begun, Ended []int64
	// Testing had a test in flight. Uncounted is when the server's counters may hold
	// tokens that no record has.
	Testing, Uncounted interval.Set

	// Arrivals is the number of requests that began in it.
	Arrivals int64
	Queues   []Queue
	Traffic  []Traffic
	// Queued is when the replies say that they were in the server's queue.
	Queued interval.Set
	Lulls  []Lull
	// Progress is the last moment at which the server was seen to generate, or 0. Served is as in a lull, by then.
	Progress, Served int64
	Failures         []Failures
	Loadings         Loadings

	Boards []Board
	// SampledTokens were generated while a GPU was being sampled.
	SampledTokens float64
}

// Tick is the step of a load's tokens, in microseconds.
const Tick = int64(record.SampleEvery / 1000)

// A ModelLoad is one served model's part of a [Load]. It covers requests that generated.
type ModelLoad struct {
	Model  string
	Tokens float64
	// Uncached are prompt tokens that were read. Silent are those whose replies do not say.
	Uncached, Silent float64
	// Levels leave out tests, and Peak does not.
	Levels Levels
	Peak   int
}

// Levels are microseconds, by the number of requests in flight.
type Levels []int64

// Merge adds other to l.
func (l *Levels) Merge(other Levels) {
	for level, spent := range other {
		l.add(level, spent)
	}
}

func (l *Levels) add(level int, spent int64) {
	if spent <= 0 {
		return
	}
	if missing := level + 1 - len(*l); missing > 0 {
		*l = append(*l, make(Levels, missing)...)
	}
	(*l)[level] += spent
}

// Above is the time with more than that many in flight.
func (l Levels) Above(level int) (spent int64) {
	for _, more := range l[min(level+1, len(l)):] {
		spent += more
	}
	return spent
}

// newLoad returns nil if nothing happened in span. flights are in order of start, and may
// lie outside it.
func newLoad(upstream string, span interval.Interval, flights []flight, gpus []record.GPUSample, samples int) *Load {
	l := &Load{Upstream: upstream, Span: span}
	var inside []*flight
	var busy interval.Set
	for i := range flights {
		f := &flights[i]
		if f.marks.Uncounted() && f.Length() > 0 {
			// A server takes a moment to stop a request and count its tokens.
			lingering := interval.Interval{From: f.From, To: f.To + Afterglow.Microseconds()}
			l.Uncounted = l.Uncounted.Extend(lingering.Within(span))
		}
		if f.lasting().Within(span).Length() == 0 {
			continue
		}
		inside = append(inside, f)
		busy = busy.Extend(f.Within(span))
		if f.marks.Has(record.Test) {
			l.Testing = l.Testing.Extend(f.Within(span))
		}
		if f.queueTime >= record.MinWait.Microseconds() {
			l.Queued = l.Queued.Extend(interval.Interval{From: f.From, To: f.From + f.queueTime}.Within(span))
		}
	}
	sampled := l.setBoards(gpus, busy)
	if len(inside)+len(l.Boards)+len(l.Uncounted) == 0 {
		return nil
	}
	all := newGroup(inside)
	l.Levels = all.levels(span)
	l.setTokens(inside, sampled)
	l.setModels(all, samples)
	l.setLulls(inside)
	l.Loadings = loadingsOf(inside, span)
	return l
}

// ticks is how many the load's span touches.
func (l *Load) ticks() int { return int((l.Span.To-1-interval.Floor(l.Span.From, Tick))/Tick + 1) }

func (l *Load) setTokens(flights []*flight, sampled interval.Set) {
	first := interval.Floor(l.Span.From, Tick)
	l.Begun = make([]int64, l.ticks())
	l.Ended = make([]int64, l.ticks())
	for _, f := range flights {
		tokens := int64(f.completion)
		if f.From < l.Span.From {
			l.Entering += tokens
		} else {
			l.Begun[(f.From-first)/Tick] += tokens
		}
		if last := f.lasting().To - 1; last < l.Span.To {
			l.Ended[(last-first)/Tick] += tokens
		}
		if len(sampled) > 0 {
			l.SampledTokens += float64(tokens) * f.shareIn(sampled)
		}
	}
}

// maxModels is how many are told apart in one slot.
const maxModels = 200

func (l *Load) setModels(all group, samples int) {
	var byModel table[string, []*flight]
	var names []string
	for _, f := range all.flights {
		if f.completion == 0 && f.marks.Has(record.Scoring) {
			continue
		}
		name := f.model
		if len(names) >= maxModels && byModel.index[name] == nil {
			name = record.Others
		}
		flights := byModel.get(name, func() *[]*flight {
			names = append(names, name)
			return new([]*flight)
		})
		*flights = append(*flights, f)
	}
	for i, flights := range byModel.rows {
		own := all
		if len(*flights) < len(all.flights) {
			own = newGroup(*flights)
		}
		if generated := own.where(func(f *flight) bool { return f.completion > 0 }); len(generated.flights) > 0 {
			l.Models = append(l.Models, newModelLoad(names[i], generated, l.Span))
		}
		l.Queues = append(l.Queues, newQueue(names[i], own, all, l.Span))
		l.Traffic = append(l.Traffic, newTraffic(names[i], own, l.Span, samples))
	}
}

func newModelLoad(name string, own group, span interval.Interval) ModelLoad {
	m := ModelLoad{Model: name, Levels: own.levels(span)}
	m.Peak = max(len(m.Levels)-1, 0)
	for _, f := range own.flights {
		share := f.shareIn(interval.Set{span})
		m.Tokens += share * float64(f.completion)
		if f.marks.Has(record.CachedKnown) {
			m.Uncached += share * float64(f.uncached)
		} else {
			m.Silent += share * float64(f.uncached)
		}
	}
	production := own.where(func(f *flight) bool { return !f.marks.Has(record.Test) })
	if len(production.flights) < len(own.flights) {
		m.Levels = production.levels(span)
	}
	return m
}
