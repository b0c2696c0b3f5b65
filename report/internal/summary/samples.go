package summary

import (
	"cmp"
	"context"
	"slices"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// samplesToTake is how many a slot should have in place of the few in its rollup, or 0 if those will do.
// A short, busy period has few slots but few rows too.
func (r *reader) samplesToTake(m *Machine) int {
	wanted := int64(1500)
	affordable := int64(30_000)
	if r.Study != Routine {
		wanted = 20_000
		affordable = 200_000
	}
	var have, all, slots int64
	for _, traffic := range m.traffic {
		slots = max(slots, int64(len(traffic)))
		for _, slot := range traffic {
			have += int64(len(slot.Samples))
			for _, sample := range slot.Samples {
				all += int64(sample.Weight)
			}
		}
	}
	filtered := r.Study == ThoroughFiltered && r.Filtered()
	if !filtered && (have >= min(wanted, all) || all > affordable) {
		return 0
	}
	return int(max(2*wanted/max(slots, 1), 16))
}

// resampleStudied takes more samples from the rows, of the machines whose models will be fitted.
func (r *reader) resampleStudied(ctx context.Context) error {
	var machines []*Machine
	for _, f := range r.studied() {
		if !r.Unfitted && f.resampling > 0 && f.source != nil && !slices.Contains(machines, f.Machine) {
			machines = append(machines, f.Machine)
		}
	}
	if r.Study == ThoroughFiltered && r.Filtered() {
		if err := r.Bounds.checkReading(machines); err != nil {
			return err
		}
	}
	for _, m := range machines {
		if err := r.resample(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) resample(ctx context.Context, m *Machine) error {
	opts := rollup.Options{Samples: m.resampling, Cuts: r.walkOptions().Cuts}
	if r.Study == ThoroughFiltered {
		opts.Filter = &r.Filter
	}
	clear(m.traffic)
	return rollup.Walk(ctx, m.source, r.Filter.Span, opts, func(piece *rollup.Rollup) error {
		for _, l := range piece.Loads {
			if l.Upstream == m.Name && m.Calibrating.Overlap(l.Span) == 0 {
				m.addTraffic(l)
			}
		}
		return ctx.Err()
	})
}

// fleetSamples is how many a report on several hosts keeps for all the models that it fits.
const fleetSamples = 72_000

// thinSamples lets one sample stand for a few, where a model has more than its share of fleetSamples.
func (r *reader) thinSamples(m *Machine) {
	if r.Study != Routine || len(r.parts) <= fewParts {
		return
	}
	share := fleetSamples / min(len(r.parts), MaxFitted)
	for _, slots := range m.traffic {
		var count int
		for _, slot := range slots {
			count += len(slot.Samples)
		}
		if count > share {
			keepOneIn((count+share-1)/share, slots)
		}
	}
}

// keepOneIn gives each sample that stays the weight of those dropped before it.
func keepOneIn(stride int, slots []slotTraffic) {
	var passed int
	var weight int32
	for i := range slots {
		var kept []rollup.Sample
		for _, sample := range slots[i].Samples {
			weight += sample.Weight
			passed++
			if passed%stride == 0 {
				sample.Weight = weight
				weight = 0
				kept = append(kept, sample)
			}
		}
		slots[i].Samples = kept
	}
}

// samplesOf returns a model's that arrived within a span, in order.
func (m *Machine) samplesOf(model string, within interval.Interval) (samples []*rollup.Sample) {
	for _, slot := range m.traffic[model] {
		for i := range slot.Samples {
			if sample := &slot.Samples[i]; sample.At >= within.From && sample.At < within.To {
				samples = append(samples, sample)
			}
		}
	}
	slices.SortStableFunc(samples, func(a, b *rollup.Sample) int { return cmp.Compare(a.At, b.At) })
	return samples
}

// observations leaves out the times that hold a stall or a wait for a slot, which are not the server's pace.
func (m *Machine) observations(model string, within interval.Interval) (all []perf.Observation) {
	limit := m.Setup.Number(model, record.TraitBatchLimit)
	queued := m.Queue.During()
	samples := m.samplesOf(model, within)
	// Unstreamed requests that wait look as if they ran.
	blurred := slices.ContainsFunc(samples, func(s *rollup.Sample) bool { return s.FirstToken == 0 })
	for _, s := range samples {
		life := interval.Interval{From: s.At, To: s.At + s.Latency + 1}
		if m.stalled.Overlap(life) > 0 {
			continue
		}
		o := perf.Observation{At: s.At, Prompt: float64(s.Prompt), Beside: float64(s.Beside), Whole: s.Whole}
		o.Load = perf.Load{Running: float64(s.Running) / 100, Context: float64(s.Context), Reading: float64(s.Reading)}
		o.Prompt -= m.repeatsServed * float64(s.PromptRepeated)
		o.Reading -= m.repeatsServed * float64(s.ReadingRepeated)
		crowded := blurred && limit.Known && o.Running > float64(limit.V)+0.5
		if crowded {
			o.Context *= float64(limit.V) / o.Running
			o.Running = float64(limit.V)
		}
		full := limit.Known && int64(s.Beside) >= limit.V
		waited := full || queued.Overlap(interval.Interval{From: s.At, To: s.At + 1}) > 0
		if s.Clear && !waited {
			o.FirstToken = interval.Seconds(s.FirstToken)
		}
		if !s.Whole || !waited && !crowded {
			o.Tokens = float64(s.Tokens)
			o.Seconds = interval.Seconds(s.Time)
		}
		all = append(all, o)
	}
	return all
}
