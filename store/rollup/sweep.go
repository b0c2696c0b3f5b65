package rollup

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// The budgets of points. A week of 200,000 requests that is spread evenly keeps them all.
const (
	hourPoints = 4096
	dayPoints  = 32768
)

// A sweep turns requests, in order of arrival, into the rollups of a span. It holds only
// one slot's requests at a time. Its results do not depend on where it began.
type sweep struct {
	span interval.Interval
	// width is that of its rollups, and grain that of their loads and steps.
	width, grain int64
	opts         *Options
	emit         func(*Rollup) error

	lanes table[string, lane]
	// lingering are the requests that may bear on the next rollup's pacing.
	lingering []entry
	// slot and piece are the load and the rollup that are being filled.
	slot, piece interval.Interval
	builder     *builder
	loads       []*Load
}

// A lane is one upstream's part of a sweep.
type lane struct {
	upstream string
	flights  []flight
	// samples are in order of their end.
	samples  []record.GPUSample
	bursts   table[string, burstFinder]
	attempts attempts
}

// longestGPUSample is how far after a span a sample that reaches into it may end.
const longestGPUSample = 10 * time.Minute

// runSweeps reads the rows of a span once, for sweeps that all have that span.
func runSweeps(ctx context.Context, rows Rows, sweeps ...*sweep) error {
	span := sweeps[0].span.Span()
	for _, s := range sweeps {
		s.slot.To = s.span.From
		s.piece.To = s.span.From
		s.openPiece()
		s.openSlot()
	}
	sampled := record.Span{From: span.From, To: span.To.Add(longestGPUSample)}
	err := rows.GPUSamples(ctx, sampled, func(sample *record.GPUSample) error {
		for _, s := range sweeps {
			lane := s.lane(sample.Upstream)
			lane.samples = append(lane.samples, *sample)
		}
		return nil
	})
	if err != nil {
		return err
	}
	add := func(r *record.Request) error {
		if !r.Counts() {
			return nil
		}
		e := newEntry(r)
		for _, s := range sweeps {
			if err := s.add(&e); err != nil {
				return err
			}
		}
		return nil
	}
	if err := rows.Reaching(ctx, span.From, Afterglow, add, entryFields()...); err != nil {
		return err
	}
	if err := rows.Requests(ctx, span, add, entryFields()...); err != nil {
		return err
	}
	for _, s := range sweeps {
		if err := s.advance(s.span.To); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) lane(upstream string) *lane {
	return s.lanes.get(upstream, func() *lane { return &lane{upstream: upstream} })
}

func (s *sweep) add(e *entry) error {
	if err := s.advance(e.client.From); err != nil {
		return err
	}
	if e.client.From < s.piece.From {
		s.builder.pacer.add(e, nil)
	} else {
		s.builder.add(e)
	}
	s.builder.spread(e)
	if e.client.To > s.piece.To-Afterglow.Microseconds() {
		s.lingering = append(s.lingering, *e)
	}
	lane := s.lane(e.kind.Upstream)
	f := newFlight(e)
	f.unwanted = s.opts.Samples > 0 && s.opts.Filter != nil && !s.opts.Filter.Admits(&e.kind)
	lane.flights = append(lane.flights, f)
	if e.client.From >= s.slot.From {
		lane.attempts.add(e)
	}
	return nil
}

// advance closes every slot and rollup that ends by then.
func (s *sweep) advance(to int64) error {
	for s.slot.To <= to && s.slot.From < s.span.To {
		samples := cmp.Or(s.opts.Samples, storedSamples)
		for _, lane := range s.lanes.rows {
			if load := lane.closeSlot(s.slot, s.slot.To == s.piece.To, samples); load != nil {
				s.loads = append(s.loads, load)
			}
		}
		if s.slot.To == s.piece.To {
			if err := s.closePiece(); err != nil {
				return err
			}
			s.openPiece()
		}
		s.openSlot()
	}
	return nil
}

// after returns the rest of the step that follows last.
func (s *sweep) after(last interval.Interval, width int64) interval.Interval {
	return interval.Step(last.To, width).Within(interval.Interval{From: last.To, To: s.span.To})
}

func (s *sweep) openSlot() { s.slot = s.after(s.slot, s.grain) }

func (s *sweep) openPiece() {
	s.piece = s.after(s.piece, s.width)
	s.builder = &builder{
		Merger:     Merger{Filter: s.opts.Filter},
		span:       s.piece,
		grain:      s.grain,
		withDetail: s.opts.Detail,
		routes:     map[record.Kind]*route{},
	}
	for i := range s.lingering {
		s.builder.pacer.add(&s.lingering[i], nil)
		s.builder.spread(&s.lingering[i])
	}
	horizon := s.piece.To - Afterglow.Microseconds()
	s.lingering = slices.DeleteFunc(s.lingering, func(e entry) bool { return e.client.To <= horizon })
}

func (s *sweep) closePiece() error {
	r := s.builder.result(s.piece, forStoring(hourPoints))
	r.Loads = s.loads
	s.loads = nil
	for _, lane := range s.lanes.rows {
		for _, finder := range lane.bursts.take() {
			finder.search()
			burst := Burst{Upstream: lane.upstream, Model: finder.model, Span: s.piece, TokS: finder.best}
			r.Bursts = append(r.Bursts, burst)
		}
	}
	if r.empty() {
		return nil
	}
	return s.emit(r)
}

// closeSlot returns nil if nothing happened in it. last is set if it ends a rollup.
func (l *lane) closeSlot(slot interval.Interval, last bool, samples int) *Load {
	sortByStart(l.flights)
	load := newLoad(l.upstream, slot, l.flights, l.samplesNear(slot), samples)
	if load != nil {
		load.Arrivals = l.attempts.arrivals
		load.Failures = l.attempts.failures()
	}
	l.attempts = attempts{}
	for i := range l.flights {
		// Each request is offered once to every rollup that it touches.
		f := &l.flights[i]
		touches := f.lasting().Within(slot).Length() > 0
		if f.completion > 0 && touches && (last || f.To <= slot.To) {
			l.offerToBurst(f)
		}
	}
	horizon := slot.To - Afterglow.Microseconds()
	l.flights = slices.DeleteFunc(l.flights, func(f flight) bool { return f.To <= horizon })
	return load
}

func (l *lane) offerToBurst(f *flight) {
	if len(l.bursts.rows) < maxModels || l.bursts.index[f.model] != nil {
		l.bursts.get(f.model, func() *burstFinder { return &burstFinder{model: f.model} }).add(f)
	}
}

// samplesNear returns those that may overlap the slot, and forgets those before it.
func (l *lane) samplesNear(slot interval.Interval) []record.GPUSample {
	firstAfter := func(at time.Time) int {
		return sort.Search(len(l.samples), func(i int) bool { return l.samples[i].To.After(at) })
	}
	span := slot.Span()
	l.samples = l.samples[firstAfter(span.From):]
	return l.samples[:firstAfter(span.To.Add(longestGPUSample))]
}
