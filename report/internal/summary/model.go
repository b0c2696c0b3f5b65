package summary

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Model is what one served model did on one machine.
type Model struct {
	Name string
	// Requests are those that started in the period and generated.
	Requests Set
	// Tokens are the completion tokens generated in observed time.
	Tokens float64
	// Levels leave out tests.
	Levels rollup.Levels

	// TokS is its peak total speed, by the best source that there is.
	TokS   Value
	Source CapabilitySource
	// Calibration is there whenever one was made, also beside a configured figure.
	Calibration *record.Calibration
	Staleness   Staleness

	// Fit is nil without enough requests Since its environment or its speed last changed.
	Fit   *perf.Fit
	Since int64
	// Shifts are in its speed, over this period and the one before.
	Shifts []perf.Shift

	// observations are those that the fit rests on.
	observations []perf.Observation
	// uncached and silent are as in a load.
	uncached, silent float64
	peak             int
	bursts           []rollup.Burst
	slots            []slotTokens
	// recent are the latest steps, as many as hold recentRequests.
	recent []recentStep
}

// A CapabilitySource is where a capability came from. It is empty if there is none.
type CapabilitySource string

// The sources, in order of precedence.
const (
	FromSettings    CapabilitySource = "configured"
	FromCalibration CapabilitySource = "calibrated"
	FromFit         CapabilitySource = "fitted"
	FromTraffic     CapabilitySource = "observed"
)

// minObservedConcurrency is the least that says anything about batching.
const minObservedConcurrency = 4

// maxModels is how many of an upstream's are told apart.
const maxModels = 2000

func (m *Machine) model(name string) *Model {
	if m.models[name] == nil && len(m.models) >= maxModels {
		name = record.Others
	}
	if m.models[name] == nil {
		m.models[name] = &Model{Name: name}
	}
	return m.models[name]
}

func (m *Model) addLoad(l *rollup.ModelLoad, at int64) {
	m.slots = append(m.slots, slotTokens{at: interval.Floor(at, rollup.Slot.Microseconds()), tokens: l.Tokens})
	m.Tokens += l.Tokens
	m.uncached += l.Uncached
	m.silent += l.Silent
	m.Levels.Merge(l.Levels)
	m.peak = max(m.peak, l.Peak)
}

func (m *Machine) addBurst(b rollup.Burst) {
	model := m.model(b.Model)
	// One that is followed by a higher is never the highest since any time.
	model.bursts = slices.DeleteFunc(model.bursts, func(earlier rollup.Burst) bool { return earlier.TokS <= b.TokS })
	model.bursts = append(model.bursts, b)
}

// bestSince is the highest tok/s that was seen from that time on, or 0.
func (m *Model) bestSince(at time.Time) (best float64) {
	for _, b := range m.bursts {
		if b.Span.From >= at.UnixMicro() {
			best = max(best, b.TokS)
		}
	}
	return best
}

// LowerBound reports whether the server may be able to do more than TokS.
func (m *Model) LowerBound() bool {
	return m.Source == FromTraffic || m.Source == FromCalibration && m.Calibration.Rising()
}

func (r *reader) modelsOf(m *Machine) []*Model {
	for _, group := range m.Requests.With(record.Generated).GroupBy(Served) {
		model := m.model(group.Name)
		model.Requests = append(model.Requests, group.Set...)
	}
	maps.DeleteFunc(m.models, func(_ string, model *Model) bool {
		return len(model.Requests) == 0 && model.Tokens == 0
	})
	// An idle machine's capabilities are worth showing too.
	idle := len(m.models) == 0
	for _, c := range r.History.Facts.Calibrations {
		if idle && c.Upstream == m.Name && len(c.Levels) > 0 {
			m.model(c.Model)
		}
	}
	models := slices.SortedFunc(maps.Values(m.models), func(a, b *Model) int {
		return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Name, b.Name))
	})
	for _, model := range models {
		r.setCapability(m, model)
	}
	return models
}

func (r *reader) setCapability(m *Machine, model *Model) {
	// The name may have led elsewhere since it was last used.
	named := m.Setup
	if len(model.Requests) > 0 {
		last := model.Requests.latest()
		ended := time.UnixMicro(last.Last + last.Time/last.Requests)
		named = r.History.SetupAt(m.Name, ended.Add(record.SampleEvery))
	}
	served := record.Served{Upstream: m.Name, Model: model.Name}
	model.Calibration = r.History.InForce(served, named, r.Filter.Span.To)
	if model.Calibration != nil {
		model.Staleness = r.staleness(m, model)
	}
	configured := r.History.ConfiguredCapability(served, named)
	best := model.bestSince(r.Filter.Span.From)
	switch {
	case configured > 0:
		model.TokS = record.Some(configured)
		model.Source = FromSettings
	case model.Calibration != nil:
		model.TokS = record.Some(PeakOf(model.Calibration).TotalTokS)
		model.Source = FromCalibration
	case model.peak >= minObservedConcurrency && best > 0 && m.showsBursts():
		model.TokS = record.Some(best)
		model.Source = FromTraffic
	}
}

func (m *Machine) showsBursts() bool { return m.Observed.Length() >= rollup.MinBurst.Microseconds() }
