package summary

import (
	"maps"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Timeline is a machine's figures in equal steps of time.
type Timeline struct {
	Start time.Time
	Width time.Duration
	Steps []Step
	// Week is the mean tok/s in each local hour of each weekday, Monday first.
	Week [7][24]Value
}

// A Step has figures that are unknown if tacho did not run in it.
type Step struct {
	TokS, Concurrency, PowerW Value
	// These are the latencies of the successes that started in it and pass the filter.
	MedianMS, P95MS Value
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
	tokens, requestSeconds float64
	draw                   map[string]rollup.Mean
	latency                rollup.Sketch
}

func (s *step) addLevels(levels rollup.Levels) { s.requestSeconds += requestSeconds(levels) }

func (s *step) addDraw(b *rollup.Board) {
	if s.draw == nil {
		s.draw = map[string]rollup.Mean{}
	}
	draw := s.draw[b.GPU]
	draw.Merge(b.Draw)
	s.draw[b.GPU] = draw
}

func mondayFirst(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

func (r *reader) timeline(m *Machine) *Timeline {
	t := &Timeline{Start: time.UnixMicro(r.steps.from), Width: time.Duration(r.steps.width) * time.Microsecond}
	gpus := slices.Sorted(maps.Keys(m.boards))
	for i, sums := range m.course {
		during := interval.Step(r.steps.from+int64(i)*r.steps.width, r.steps.width)
		seconds := interval.Seconds(m.Observed.Overlap(during))
		latency := sums.latency.Distribution()
		step := Step{
			TokS:        Ratio(sums.tokens, seconds),
			Concurrency: Ratio(sums.requestSeconds, seconds),
			PowerW:      record.Opt[float64]{Known: len(gpus) > 0},
			MedianMS:    latency.Median(),
			P95MS:       latency.Percentile(95),
		}
		for _, gpu := range gpus {
			step.PowerW = plus(step.PowerW, sums.draw[gpu].Value())
		}
		t.Steps = append(t.Steps, step)
	}
	for day, hours := range observedByHour(m.Observed, r.Zone) {
		for hour, observed := range hours {
			t.Week[day][hour] = Ratio(m.weekTokens[day][hour], interval.Seconds(observed))
		}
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
