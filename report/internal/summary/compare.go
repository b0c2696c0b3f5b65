package summary

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Moment is a time to compare across: a change of environment, a note, or neither.
type Moment struct {
	At time.Time
	// Changes were seen together. They are of one upstream.
	Changes []Change
	Note    *record.Note
}

// Moments lists the period's changes of environment and notes, the earliest first.
func (s *Summary) Moments() []Moment { return s.MomentsIn(s.Filter.Span) }

// MomentsIn is Moments for any span.
func (s *Summary) MomentsIn(span record.Span) (moments []Moment) {
	// A restart's changes are found by several probes.
	const together = 5 * time.Minute
	for _, c := range s.changesIn(span) {
		i := slices.IndexFunc(moments, func(m Moment) bool {
			return m.Changes[0].Upstream == c.Upstream && c.At.Sub(m.At).Abs() <= together
		})
		if i < 0 {
			moments = append(moments, Moment{At: c.At, Changes: []Change{c}})
		} else {
			moments[i].Changes = append(moments[i].Changes, c)
		}
	}
	for i := range s.History.Facts.Notes {
		if note := &s.History.Facts.Notes[i]; span.Contains(note.At) {
			moments = append(moments, Moment{At: note.At, Note: note})
		}
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// ReadMoments is [Summary.Moments] without reading the requests. The upstream may be any part of a name.
// It also returns the notes of all time.
func ReadMoments(ctx context.Context, source Source, span record.Span, upstream string) ([]Moment, []record.Note, error) {
	facts, _, err := open(ctx, source, span)
	if err != nil {
		return nil, nil, err
	}
	s := &Summary{Options: Options{Filter: record.Query{Span: span}}, History: &History{Facts: facts}}
	return slices.DeleteFunc(s.Moments(), func(m Moment) bool {
		return m.Note == nil && !strings.Contains(strings.ToLower(m.Changes[0].Upstream), strings.ToLower(upstream))
	}), facts.Notes, nil
}

func (m *Moment) bearsOn(machine *Machine, model string) bool {
	bears := func(c Change) bool { return c.bearsOn(machine, model) }
	return len(m.Changes) == 0 || slices.ContainsFunc(m.Changes, bears)
}

// A Comparison is one model on one machine, before a moment and after it.
type Comparison struct {
	Moment
	Upstream, Model string
	// Requests is how many each side had.
	Requests [2]int64
	perf.Speeds
	// These are as people met them. Times are in seconds, and energy in joules a token.
	Latency, FirstToken, Capped, Errors, CacheHits, Energy perf.Difference
}

// CompareAcross splits the whole period at a moment.
func (s *Summary) CompareAcross(moment Moment) (all []*Comparison) {
	for _, f := range s.studied() {
		all = append(all, s.compare(f, moment, interval.Of(s.Filter.Span)))
	}
	return all
}

// maxCompared bounds a report's work. It is how many comparisons it makes, the latest first.
const maxCompared = 8

// CompareAtMoments compares across each of the period's moments, as far as the changes of environment beside it.
// It leaves out those with too few requests on a side.
func (s *Summary) CompareAtMoments() (all []*Comparison) {
	moments := s.Moments()
	for _, moment := range slices.Backward(moments) {
		for _, f := range s.studied() {
			if len(all) == maxCompared || !moment.bearsOn(f.Machine, f.model.Name) {
				continue
			}
			if c := s.compare(f, moment, s.around(moment, moments, f)); min(c.Requests[0], c.Requests[1]) >= perf.MinObservations {
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *Comparison) int { return a.At.Compare(b.At) })
	return all
}

func (s *Summary) around(moment Moment, moments []Moment, f fitted) interval.Interval {
	// A note is often about a change that was made just before or after it.
	const sameOccasion = 15 * time.Minute
	span := interval.Of(s.Filter.Span)
	for _, other := range moments {
		switch {
		case other.Note != nil || !other.bearsOn(f.Machine, f.model.Name):
		case other.At.Before(moment.At.Add(-sameOccasion)):
			span.From = other.At.UnixMicro()
		case other.At.After(moment.At.Add(sameOccasion)):
			span.To = min(span.To, other.At.UnixMicro())
		}
	}
	return span
}

func (s *Summary) compare(f fitted, moment Moment, span interval.Interval) *Comparison {
	name := f.model.Name
	before := interval.Interval{From: span.From, To: moment.At.UnixMicro()}
	after := interval.Interval{From: before.To, To: span.To}
	c := &Comparison{Moment: moment, Upstream: f.Name, Model: name}
	for side, within := range []interval.Interval{before, after} {
		for _, sample := range f.samplesOf(name, within) {
			c.Requests[side] += int64(sample.Weight)
		}
	}
	c.Speeds = perf.LikeForLike(f.observations(name, before), f.observations(name, after), f.known(f.model))
	medians := func(of func(*rollup.Sample) int64) perf.Difference {
		return perf.Medians(f.times(name, before, of), f.times(name, after, of))
	}
	c.Latency = medians(func(s *rollup.Sample) int64 { return s.Latency })
	c.FirstToken = medians(func(s *rollup.Sample) int64 { return s.FirstToken })
	rates := func(of func(*rollup.Traffic) (part, whole int64)) perf.Difference {
		return perf.Rates(f.counts(name, before, of), f.counts(name, after, of))
	}
	c.Capped = rates(func(t *rollup.Traffic) (int64, int64) { return t.Cut, t.Answers })
	c.Errors = rates(func(t *rollup.Traffic) (int64, int64) { return t.Failed, t.Requests })
	c.CacheHits = rates(func(t *rollup.Traffic) (int64, int64) { return t.Cached, t.Prompt })
	// The GPUs' energy cannot be divided among models or clients.
	const nearlyAll = 0.95
	if f.model.Tokens >= nearlyAll*f.Use.Tokens && (s.Study == Routine || s.Filter.Client == "" && s.Filter.User == "") {
		c.Energy = perf.Rates(f.energyCounts(before), f.energyCounts(after))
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
			counts = append(counts, perf.Count{Part: float64(part), Whole: float64(whole), Requests: float64(slot.Requests)})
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
		next = perf.Count{Part: next.Part + slot.joules, Whole: slot.tokens, Requests: next.Requests + float64(slot.requests)}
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

// A Laggard is a replica that decodes more slowly than another of the same model, like for like.
type Laggard struct {
	Machine, Other *Machine
	Model          *Model
	// Difference has the other's speed as Before.
	perf.Difference
}

// laggards sets each replica against the quickest that is not known to differ in its hardware or its weights.
func (s *Summary) laggards() (all []Laggard) {
	replicas := slices.DeleteFunc(s.studied(), func(f fitted) bool { return f.model.Fit == nil })
	for _, f := range replicas {
		peers := slices.DeleteFunc(slices.Clone(replicas), func(other fitted) bool { return !f.alike(other) })
		pace := func(peer fitted) float64 { return peer.model.Fit.PerToken(f.model.Fit.Usual) }
		quickest := slices.MinFunc(peers, func(a, b fitted) int { return cmp.Compare(pace(a), pace(b)) })
		if pace(quickest) > 0.95*pace(f) {
			continue
		}
		if d := perf.DecodeSpeeds(quickest.model.observations, f.model.observations, f.known(f.model)); d.Slower() {
			all = append(all, Laggard{Machine: f.Machine, Other: quickest.Machine, Model: f.model, Difference: d})
		}
	}
	return all
}

func (f fitted) alike(other fitted) bool {
	return f.model.Name == other.model.Name && !slices.ContainsFunc(f.Unlike(other.Machine, f.model.Name), func(c Change) bool {
		return c.Key == record.TraitGPU || c.Key == record.TraitQuantisation || c.Key == record.TraitTensorParallel
	})
}

// Unlike lists the parts of a model's environment that are known on both machines and differ. From is the other's.
func (m *Machine) Unlike(other *Machine, model string) []Change {
	return other.Setup.differences(m.Setup, model)
}
