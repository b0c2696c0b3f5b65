package report

import (
	"time"
)

// A Timeline is an upstream's figures in equal steps of time, for charts. A step
// in which tacho did not run is unknown throughout.
type Timeline struct {
	Start time.Time
	Step  time.Duration

	TokS, Concurrency, PowerW []Figure
	// MedianMS and P95MS are the latencies of the requests that started in a step.
	MedianMS, P95MS []Figure
	// Week is the mean tok/s in each local hour of each weekday, Monday first.
	Week [7][24]Figure
}

// steps divide a period, in microseconds.
type steps struct {
	from, width int64
	count       int
}

// stepsOver picks a round width that gives at most 200 steps.
func stepsOver(v interval) steps {
	width := 24 * time.Hour * time.Duration(1+(v.to-v.from)/(200*24*time.Hour).Microseconds())
	for _, w := range []time.Duration{6 * time.Hour, 3 * time.Hour, time.Hour, 30 * time.Minute, 10 * time.Minute, 2 * time.Minute, 30 * time.Second, 10 * time.Second} {
		if (v.to-v.from)/w.Microseconds() < 200 {
			width = w
		}
	}
	from := v.from - v.from%width.Microseconds()
	return steps{from, width.Microseconds(), int((v.to-from-1)/width.Microseconds()) + 1}
}

func (st steps) of(at int64) int { return min(max(int((at-st.from)/st.width), 0), st.count-1) }

func (st steps) interval(i int) interval {
	return interval{st.from + int64(i)*st.width, st.from + int64(i+1)*st.width}
}

// spread shares the samples' observed tokens and time out over the steps.
func (st steps) spread(m *machine) (tokens, busy []float64) {
	tokens, busy = make([]float64, st.count), make([]float64, st.count)
	for _, s := range m.samples {
		v := interval{s.start, max(s.end, s.start+1)}
		for i := st.of(v.from); i <= st.of(v.to); i++ {
			step := st.interval(i)
			if part := (interval{max(v.from, step.from), min(v.to, step.to)}); part.to > part.from {
				spent := float64(m.observed.overlap(part))
				tokens[i], busy[i] = tokens[i]+float64(max(s.completion, 0))*spent/float64(v.to-v.from), busy[i]+spent/1e6
			}
		}
	}
	return tokens, busy
}

func (d *dataset) timeline(m *machine) *Timeline {
	st := d.steps
	t := &Timeline{Start: time.UnixMicro(st.from), Step: time.Duration(st.width) * time.Microsecond}
	tokens, busy := st.spread(m)
	rest := m.samples
	for i := range st.count {
		step := st.interval(i)
		n := 0
		for n < len(rest) && rest[n].start < step.to {
			n++
		}
		latencies := seriesOf(where(rest[:n], func(s *sample) bool { return s.is(isSelected) && succeeded(s) }), (*sample).latencyMS)
		rest = rest[n:]
		var power float64
		for _, b := range m.boards {
			power += b.powerAt[i].mean()
		}
		seconds := float64(m.observed.overlap(step)) / 1e6
		t.TokS, t.Concurrency = append(t.TokS, figure(tokens[i]/seconds)), append(t.Concurrency, figure(busy[i]/seconds))
		t.MedianMS, t.P95MS = append(t.MedianMS, figure(latencies.median())), append(t.P95MS, figure(latencies.percentile(95)))
		if len(m.boards) > 0 {
			t.PowerW = append(t.PowerW, figure(power))
		}
	}
	t.Week = d.week(m)
	return t
}

func (d *dataset) week(m *machine) (week [7][24]Figure) {
	if len(m.observed) == 0 {
		return week
	}
	// Every zone is a whole number of quarter hours from UTC.
	quarter := (15 * time.Minute).Microseconds()
	first, last := m.observed[0].from, m.observed[len(m.observed)-1].to
	st := steps{first - first%quarter, quarter, int((last-first)/quarter) + 2}
	tokens, _ := st.spread(m)
	var sums [7][24]weighted
	for i, n := range tokens {
		at := time.UnixMicro(st.interval(i).from).In(d.opts.Zone)
		cell := &sums[(at.Weekday()+6)%7][at.Hour()]
		cell.sum, cell.weight = cell.sum+n, cell.weight+float64(m.observed.overlap(st.interval(i)))/1e6
	}
	for day := range week {
		for hour := range week[day] {
			week[day][hour] = figure(sums[day][hour].mean())
		}
	}
	return week
}
