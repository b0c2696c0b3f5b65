package summary

import (
	"cmp"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/rollup"
)

// A Comparison is one model on one machine, before a moment and after it.
type Comparison struct {
	Moment
	Upstream, Model string
	// Requests is how many each side had.
	Requests [2]int64
	perf.Speeds
	// CacheUnclear is why Prefill is unknown, if set: the prompts changed, and no reply says how much was cached.
	CacheUnclear bool
	// These are as people met them. Times are in seconds, and energy in joules a token.
	Latency, FirstToken, Capped, Errors, CacheHits, Energy perf.Difference
}

// CompareAcross splits the whole period at a moment.
func (s *Summary) CompareAcross(moment Moment) (all []*Comparison) {
	period := interval.Of(s.Filter.Span)
	before := interval.Interval{From: period.From, To: moment.At.UnixMicro()}
	after := interval.Interval{From: before.To, To: period.To}
	for _, f := range s.studied() {
		all = append(all, s.compare(split{fitted: f, moment: moment, before: before, after: after}))
	}
	return all
}

// MaxCompared bounds a report's work. It is how many comparisons it makes, the latest first.
const MaxCompared = 8

// CompareAtMoments compares across each of the period's moments, as far as the moments beside it. It passes
// over those with too few requests on a side.
func (s *Summary) CompareAtMoments() (all []*Comparison) {
	splits := s.splits()
	for _, one := range splits[:min(len(splits), MaxCompared)] {
		all = append(all, s.compare(one))
	}
	slices.SortStableFunc(all, func(a, b *Comparison) int { return a.At.Compare(b.At) })
	return all
}

// Uncompared is how many [Summary.CompareAtMoments] leaves out, for being beyond [MaxCompared].
func (s *Summary) Uncompared() int { return max(len(s.splits())-MaxCompared, 0) }

// splits are the latest first.
func (s *Summary) splits() (splits []split) {
	moments := s.Moments()
	for _, f := range s.studied() {
		if s.Concerns(f.model) {
			splits = append(splits, f.splits(moments, interval.Of(s.Filter.Span))...)
		}
	}
	// The sort keeps the busiest models first within a moment.
	slices.SortStableFunc(splits, func(a, b split) int { return b.moment.At.Compare(a.moment.At) })
	return splits
}

// A split is the two sides of one comparison.
type split struct {
	fitted
	moment        Moment
	before, after interval.Interval
}

// splits takes moments with too few requests between them as one, since nothing could tell their effects apart.
func (f fitted) splits(moments []Moment, period interval.Interval) (all []split) {
	if len(moments) == 0 {
		return nil
	}
	samples := f.samplesOf(f.model.Name, period)
	telling := func(side interval.Interval) bool {
		arrival := func(s *rollup.Sample, at int64) int { return cmp.Compare(s.At, at) }
		from, _ := slices.BinarySearchFunc(samples, side.From, arrival)
		to, _ := slices.BinarySearchFunc(samples, side.To, arrival)
		return to-from >= perf.MinObservations
	}
	// A note is often about a change that was made just before or after it.
	const sameOccasion = 15 * time.Minute
	for _, moment := range moments {
		if !moment.BearsOn(f.Machine, f.model.Name) {
			continue
		}
		before := interval.Interval{From: period.From, To: moment.At.UnixMicro()}
		after := interval.Interval{From: before.To, To: period.To}
		if len(all) > 0 {
			last := &all[len(all)-1]
			before.From = last.after.From
			describes := (moment.Note == nil) != (last.moment.Note == nil) &&
				moment.At.Sub(last.moment.At) <= sameOccasion
			if describes || !telling(before) {
				last.moment.Changes = slices.Concat(last.moment.Changes, moment.Changes)
				last.moment.Note = cmp.Or(moment.Note, last.moment.Note)
				last.after = after
				continue
			}
			last.after.To = before.To
		}
		all = append(all, split{fitted: f, moment: moment, before: before, after: after})
	}
	return slices.DeleteFunc(all, func(one split) bool { return !telling(one.before) || !telling(one.after) })
}

func (s *Summary) compare(one split) *Comparison {
	name := one.model.Name
	c := &Comparison{Moment: one.moment, Upstream: one.Name, Model: name}
	for side, within := range []interval.Interval{one.before, one.after} {
		for _, sample := range one.samplesOf(name, within) {
			c.Requests[side] += int64(sample.Weight)
		}
	}
	medians := func(of func(*rollup.Sample) int64) perf.Difference {
		return perf.Medians(one.times(name, one.before, of), one.times(name, one.after, of))
	}
	c.Latency = medians(func(s *rollup.Sample) int64 { return s.Latency })
	c.FirstToken = medians(func(s *rollup.Sample) int64 { return s.FirstToken })
	shares := func(of func(*rollup.Traffic) (part, whole int64)) perf.Difference {
		return perf.Shares(one.counts(name, one.before, of), one.counts(name, one.after, of))
	}
	c.Capped = shares(func(t *rollup.Traffic) (int64, int64) { return t.Cut, t.Answers })
	c.Errors = shares(func(t *rollup.Traffic) (int64, int64) { return t.Failed, t.Requests })
	c.CacheHits = shares(func(t *rollup.Traffic) (int64, int64) { return t.Cached, t.Prompt })

	before := one.observations(name, one.before)
	after := one.observations(name, one.after)
	c.Speeds = perf.LikeForLike(before, after, one.known(one.model))
	if c.Prefill.Known && !c.CacheHits.Known && !perf.SamePrompts(before, after) {
		c.Prefill = perf.Difference{}
		c.CacheUnclear = true
	}

	// The GPUs' energy cannot be divided among upstreams, models or clients.
	const nearlyAll = 0.95
	everyone := s.Study == Routine || s.Filter.Client == "" && s.Filter.User == ""
	if everyone && len(one.Energy.SharedWith) == 0 && one.model.Tokens >= nearlyAll*one.Use.Tokens {
		c.Energy = perf.Rates(one.energyCounts(one.before), one.energyCounts(one.after))
	}
	return c
}

// times are in seconds, of the production requests that have one.
func (m *Machine) times(model string, within interval.Interval, of func(*rollup.Sample) int64) (values []perf.Value) {
	for _, sample := range m.samplesOf(model, within) {
		if of(sample) > 0 && !sample.Test {
			values = append(values, perf.Value{Value: interval.Seconds(of(sample)), Weight: float64(sample.Weight)})
		}
	}
	return values
}

// counts leaves out a slot that reaches across the moment.
func (m *Machine) counts(
	model string, within interval.Interval, of func(*rollup.Traffic) (part, whole int64),
) (counts []perf.Count) {
	for _, slot := range m.traffic[model] {
		if slot.Within(within) == slot.Interval {
			part, whole := of(&slot.Traffic)
			requests := min(slot.Requests, whole)
			counts = append(counts, perf.Count{Part: float64(part), Whole: float64(whole), Requests: float64(requests)})
		}
	}
	return counts
}

// energyCounts gives the energy of idle slots to the next that made tokens.
func (m *Machine) energyCounts(within interval.Interval) (counts []perf.Count) {
	var next perf.Count
	for _, slot := range m.energies {
		if slot.Within(within) != slot.Interval {
			continue
		}
		next.Part += slot.joules
		next.Whole = slot.tokens
		next.Requests += float64(slot.requests)
		if next.Whole > 0 {
			counts = append(counts, next)
			next = perf.Count{}
		}
	}
	if n := len(counts); n > 0 {
		counts[n-1].Part += next.Part
	}
	return counts
}
