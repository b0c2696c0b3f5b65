package summary

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
)

// MaxFitted bounds a summary's work. It is how many of its models get a fit, the busiest first.
const MaxFitted = 24

// A fitted is one model on one machine.
type fitted struct {
	*Machine
	model *Model
}

// Concerns reports whether a model generated for any request that passes the filter.
func (s *Summary) Concerns(model *Model) bool { return len(model.Requests.Where(s.Filter.Admits)) > 0 }

// studied lists the models that are worth a fit.
func (s *Summary) studied() (all []fitted) {
	for _, m := range s.Machines {
		for _, model := range m.Models {
			wanted := s.Study == Routine || s.Filter.Model == "" || s.Concerns(model)
			if model.Name != record.Others && len(model.Requests) > 0 && wanted {
				all = append(all, fitted{Machine: m, model: model})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b fitted) int { return cmp.Compare(b.model.Tokens, a.model.Tokens) })
	return all[:min(len(all), MaxFitted)]
}

// fitModels fits each to its present environment: what came after the last change, and the last shift in its speed.
func (s *Summary) fitModels(previous *Summary) {
	period := interval.Of(s.Filter.Span)
	changes := s.Changes()
	for _, f := range s.studied() {
		model := f.model
		known := f.known(model)
		var earlier []perf.Observation
		if was := previous.Machine(f.Name); was != nil && s.Study == Routine {
			earlier = was.observations(model.Name, interval.Of(previous.Filter.Span))
		}
		own := f.observations(model.Name, period)
		model.Shifts = perf.FindShifts(slices.Concat(earlier, own), known)
		model.Since = period.From
		for _, c := range changes {
			if c.bearsOn(f.Machine, model.Name) {
				model.Since = max(model.Since, c.At.UnixMicro())
			}
		}
		if n := len(model.Shifts); n > 0 {
			model.Since = max(model.Since, model.Shifts[n-1].At)
		}
		model.observations = slices.DeleteFunc(own, func(o perf.Observation) bool { return o.At < model.Since })
		slots := f.Setup.Number(model.Name, record.TraitBatchLimit)
		model.Fit = fitWith(model.observations, model.currentCalibration(), known, slots)
		f.setFittedCapability(model)
	}
	for _, m := range s.Machines {
		if slices.ContainsFunc(m.Models, func(model *Model) bool { return model.Source == FromFit }) {
			m.Use = s.useOf(m)
			m.Use.Estimated = true
			m.Busiest = m.busiestHour()
		}
	}
}

func (c *Change) bearsOn(m *Machine, model string) bool {
	return c.Upstream == m.Name && (c.Model == "" || c.Model == model || c.Model == m.Setup.loaded(model))
}

// known is what the settings and the kind of server say of its steps.
func (m *Machine) known(model *Model) perf.Model {
	// vLLM's and llama.cpp's default, which matters only for how long a long prompt holds up the rest.
	budget := int64(2048)
	if m.RuntimeOf(model.Requests) == record.SGLang {
		budget = 8192
	}
	return perf.Model{Budget: float64(m.Setup.Number(model.Name, record.TraitTokenBudget).Or(record.Some(budget)).V)}
}

// fitWith spreads a calibration's levels among the observations, so that every stretch of them has some.
func fitWith(
	observations []perf.Observation, c *record.Calibration, known perf.Model, slots record.Opt[int64],
) *perf.Fit {
	if c == nil {
		return perf.NewFit(observations, known)
	}
	unqueued := *c
	unqueued.Levels = slices.DeleteFunc(slices.Clone(c.Levels), func(l record.Level) bool { return queuedAt(l, slots) })
	if len(unqueued.Levels) > 1 && !unqueued.Rising() {
		known.Ceiling = peakCost(&unqueued).output
	}
	var levels []perf.Observation
	for len(levels) < max(2*perf.MinObservations, len(observations)/10) && len(unqueued.Levels) > 0 {
		for _, level := range unqueued.Levels {
			levels = append(levels, observationOf(level, len(levels)/len(unqueued.Levels), known.Budget))
		}
	}
	var all []perf.Observation
	for i, level := range levels {
		all = append(all, observations[i*len(observations)/len(levels):(i+1)*len(observations)/len(levels)]...)
		if len(all) > 0 {
			level.At = all[len(all)-1].At
		}
		all = append(all, level)
	}
	if len(levels) == 0 {
		all = observations
	}
	return perf.NewFit(all, known)
}

// queuedAt reports whether a level's requests took turns.
func queuedAt(l record.Level, slots record.Opt[int64]) bool {
	if slots.Known {
		return int64(l.Concurrency) > slots.V
	}
	return l.FirstTokenMS.V/1000 > l.OutputTokens/l.DecodeTokS.V/2 && l.Concurrency > 1 &&
		l.TotalTokS < 0.6*float64(l.Concurrency)*l.DecodeTokS.V
}

// observationOf gives a level's median run, its slowest and its quickest in turn.
func observationOf(l record.Level, turn int, budget float64) perf.Observation {
	running := float64(l.Concurrency)
	run := cmp.Or([]float64{l.TotalTokS, l.MinTotalTokS, l.MaxTotalTokS}[turn%3], l.TotalTokS)
	o := perf.Observation{Prompt: l.InputTokens, Tokens: l.OutputTokens}
	o.Running = running
	o.Context = running * (l.InputTokens + l.OutputTokens/2)
	if !l.DecodeTokS.Known {
		o.Whole = true
		o.Seconds = running * l.OutputTokens / run
		o.Reading = (running - 1) * l.InputTokens / o.Seconds
		return o
	}
	o.Seconds = l.OutputTokens / l.DecodeTokS.V * l.TotalTokS / run
	// All came at once, and a step reads a budget's worth. The median request had half the rest read after its own.
	o.Reading = max(running*l.InputTokens-max(budget, l.InputTokens), 0) / 2 / o.Seconds
	// The last first token came once all the prompts had been read, as if they were one.
	o.Prompt *= running
	o.FirstToken = Ratio(o.Prompt, l.PrefillTokS.V).V
	return o
}

// shapeOf is the mean of the requests, with the prompt tokens that the server had to read, as a fit counts them.
func (m *Machine) shapeOf(set Set) perf.Shape {
	count := max(float64(set.Count()), 1)
	read := float64(set.Sum(prompt) - set.Sum(cached))
	read -= m.repeatsServed * float64(set.silentOnCache().Prefixes().Repeated)
	output := float64(set.Sum(completion)) / count
	return perf.Shape{Prompt: read / count, Context: float64(set.Sum(prompt))/count + output/2, Output: output}
}

// setFittedCapability goes by the fit where no better source exists, and requests have queued at what it has seen.
func (m *Machine) setFittedCapability(model *Model) {
	if model.Fit == nil || model.Source == FromSettings || model.Source == FromCalibration {
		return
	}
	full := m.Queue.Running.Or(m.Queue.Limit)
	queuedHere := m.Queue.Incidents.Arrived().Commonest(Served) == model.Name
	if !full.Known || !queuedHere || model.Fit.Seen.Running < 0.7*float64(full.V) {
		return
	}
	shape := m.shapeOf(model.Requests.Succeeded())
	model.TokS = record.Max(Ratio(shape.Output, model.Fit.Each(shape, float64(full.V))), model.TokS)
	model.Source = FromFit
}
