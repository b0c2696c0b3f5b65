package summary

import (
	"maps"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Timeline is the figures of a machine, or of all together, in equal steps of time.
type Timeline struct {
	Start time.Time
	Width time.Duration
	Steps []Step
	// Week is the mean tok/s in each local hour of each weekday, Monday first.
	// FilteredWeek is the part that passes the filter, if there is one.
	Week, FilteredWeek [7][24]Value

	steps steps
}

// A Step has figures that are unknown if tacho did not run in it.
type Step struct {
	TokS, Concurrency, PowerW Value
	// These are the parts that pass the filter, if there is one.
	FilteredTokS, FilteredConcurrency Value
	// These are the latencies of the successes that started in it and pass the filter.
	MedianMS, P95MS Value

	observed, busy, ownTime int64
}

func (s *Step) setLatency(sketch rollup.Sketch) {
	latency := sketch.Distribution()
	s.MedianMS = latency.Median()
	s.P95MS = latency.Percentile(95)
}

// steps divide a period, in microseconds.
type steps struct {
	from, width int64
	count       int
}

// maxSteps is as many as a chart can show.
const maxSteps = 200

// stepsOver picks the narrowest round width that gives few enough steps. Those below a
// slot's take reading the rows, so they are for short periods only.
func stepsOver(v interval.Interval) steps {
	// A period of centuries is too long for a Duration.
	length := v.Length()
	day := rollup.Day.Microseconds()
	width := day * (1 + length/(maxSteps*day))
	for _, w := range []time.Duration{
		6 * time.Hour, 3 * time.Hour, time.Hour, 30 * time.Minute, 10 * time.Minute, rollup.Slot,
		time.Minute, 30 * time.Second, 10 * time.Second,
	} {
		if length/w.Microseconds() < maxSteps {
			width = w.Microseconds()
		}
	}
	from := interval.Floor(v.From, width)
	return steps{from: from, width: width, count: max(int((v.To-from-1)/width), 0) + 1}
}

func (s steps) of(at int64) int { return min(max(int((at-s.from)/s.width), 0), s.count-1) }

// A step is a Step in the making.
type step struct {
	all, filtered stepLoad
	busy, ownTime int64
	draw          map[string]rollup.Mean
	latency       rollup.Sketch
}

type stepLoad struct{ tokens, requestSeconds float64 }

func (s *step) addLevels(levels rollup.Levels) {
	s.all.requestSeconds += requestSeconds(levels)
	s.busy += levels.Above(0)
}

func (s *step) addDraw(b *rollup.Board) {
	if s.draw == nil {
		s.draw = map[string]rollup.Mean{}
	}
	draw := s.draw[b.GPU]
	draw.Merge(b.Draw)
	s.draw[b.GPU] = draw
}

func mondayFirst(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// weekTokens are by weekday, Monday first, and hour.
type weekTokens [7][24]float64

func (w *weekTokens) add(at time.Time, tokens float64) { w[mondayFirst(at)][at.Hour()] += tokens }

// keepsWholeHours reports whether the zone's hours begin with UTC's, throughout the span.
func keepsWholeHours(zone *time.Location, span record.Span) bool {
	for at := span.From.In(zone); !at.IsZero() && at.Before(span.To); _, at = at.ZoneBounds() {
		if _, offset := at.Zone(); offset%3600 != 0 {
			return false
		}
	}
	return true
}

func newTimeline(s steps) *Timeline {
	return &Timeline{
		Start: time.UnixMicro(s.from),
		Width: time.Duration(s.width) * time.Microsecond,
		Steps: make([]Step, s.count),
		steps: s,
	}
}

func (r *reader) timeline(m *Machine) *Timeline {
	t := newTimeline(r.steps)
	gpus := slices.Sorted(maps.Keys(m.boards))
	for i, sums := range m.stepSums {
		observed := m.Observed.Overlap(interval.Step(r.steps.from+int64(i)*r.steps.width, r.steps.width))
		seconds := interval.Seconds(observed)
		step := Step{
			TokS:                Ratio(sums.all.tokens, seconds),
			Concurrency:         Ratio(sums.all.requestSeconds, seconds),
			PowerW:              record.Opt[float64]{Known: len(gpus) > 0},
			FilteredTokS:        Ratio(sums.filtered.tokens, seconds),
			FilteredConcurrency: Ratio(sums.filtered.requestSeconds, seconds),
			observed:            observed,
			busy:                sums.busy,
			ownTime:             sums.ownTime,
		}
		step.setLatency(sums.latency)
		for _, gpu := range gpus {
			step.PowerW = plus(step.PowerW, sums.draw[gpu].Value())
		}
		t.Steps[i] = step
	}
	for day, hours := range observedByHour(m.Observed, r.Zone) {
		for hour, observed := range hours {
			t.Week[day][hour] = Ratio(m.week[day][hour], interval.Seconds(observed))
			t.FilteredWeek[day][hour] = Ratio(m.filteredWeek[day][hour], interval.Seconds(observed))
		}
	}
	return t
}

// wholeTimeline sums up the machines that were observed in each step. It has no power, since upstreams may share a GPU.
func (r *reader) wholeTimeline(latencies []*rollup.Part) *Timeline {
	t := newTimeline(r.steps)
	for _, m := range r.Machines {
		for i, step := range m.Timeline.Steps {
			sum := &t.Steps[i]
			AddKnown(&sum.TokS, step.TokS)
			AddKnown(&sum.Concurrency, step.Concurrency)
			AddKnown(&sum.FilteredTokS, step.FilteredTokS)
			AddKnown(&sum.FilteredConcurrency, step.FilteredConcurrency)
			sum.observed += step.observed
			sum.busy += step.busy
			sum.ownTime += step.ownTime
		}
		for day := range t.Week {
			for hour := range t.Week[day] {
				AddKnown(&t.Week[day][hour], m.Timeline.Week[day][hour])
				AddKnown(&t.FilteredWeek[day][hour], m.Timeline.FilteredWeek[day][hour])
			}
		}
	}
	for _, part := range latencies {
		t.Steps[r.steps.of(part.At)].setLatency(part.Timing.Latency)
	}
	return t
}

func observedByHour(observed interval.Set, zone *time.Location) (week [7][24]int64) {
	// Every zone is a whole number of quarter hours from UTC.
	quarter := (15 * time.Minute).Microseconds()
	for _, rest := range observed {
		for rest.Length() > 0 {
			part := interval.Step(rest.From, quarter).Within(rest)
			at := time.UnixMicro(part.From).In(zone)
			week[mondayFirst(at)][at.Hour()] += part.Length()
			rest.From = part.To
		}
	}
	return week
}
