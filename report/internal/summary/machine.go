package summary

import (
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Machine is one upstream's part of a summary. Only the filter's upstream narrows it.
type Machine struct {
	Name string
	// Requests are all that started in the period.
	Requests Set
	// Observed leaves out the time spent Calibrating.
	Observed, Calibrating interval.Set
	// Testing is the time with a test in flight.
	Testing interval.Set
	// Setup is the environment at the period's end.
	Setup Setup
	// Levels are the observed time by the number of requests in flight, from 0.
	Levels rollup.Levels
	// Models are those that generated, the busiest first.
	Models []*Model
	// Lost is how many requests could not be stored.
	Lost int64
	// Runtime is the probed or configured one, or else the one that most requests recorded.
	Runtime record.Runtime

	Use      Use
	Energy   Energy
	Server   Server
	Timeline *Timeline
	Busiest  Peak

	Queue            Queue
	Failures, Stalls Incidents
	Loadings         rollup.Loadings

	// source has its rows.
	source   rollup.Source
	arrivals arrivals
	signs    queueSigns
	lulls    lullSigns
	failures failureSigns
	// traffic is by served model, in order of time.
	traffic  map[string][]slotTraffic
	energies []slotEnergy
	// resampling is how many samples a slot should have in place of its rollup's, or 0.
	resampling int
	// stalled is the stalls' time, and that which their requests took to leave.
	stalled interval.Set

	hasUptime bool
	// unannounced is observed time that no heartbeat covers.
	unannounced []interval.Interval
	models      map[string]*Model
	boards      map[string]*rollup.Board
	whatIfs     map[workload]*WhatIf
	// sampledTokens were generated while a GPU was being sampled.
	sampledTokens      float64
	ledger             ledger
	uncounted          interval.Set
	stepSums           []step
	week, filteredWeek weekTokens
	// silentHits is the cached share of the prompts whose replies do not say.
	silentHits Value
	// repeatsServed is the share of those prompts' repeats that is taken to have come from the cache.
	repeatsServed float64
}

func (r *reader) newMachine(upstream string) *Machine {
	span := r.Filter.Span
	m := &Machine{
		Name:     upstream,
		Setup:    r.History.SetupAt(upstream, span.To),
		models:   map[string]*Model{},
		boards:   map[string]*rollup.Board{},
		whatIfs:  map[workload]*WhatIf{},
		traffic:  map[string][]slotTraffic{},
		stepSums: make([]step, r.steps.count),
	}
	m.forgetLoads()
	var calibrating, uptime []interval.Interval
	for _, c := range r.History.Facts.Calibrations {
		if c.Upstream == upstream {
			calibrating = append(calibrating, interval.Of(c.Span))
		}
	}
	for _, u := range r.History.Facts.Uptime {
		if u.Upstream == upstream {
			uptime = append(uptime, interval.Of(u.Span))
		}
	}
	for _, c := range r.History.Facts.Counters {
		if c.Upstream == upstream {
			m.Lost += c.Lost
		}
	}
	m.hasUptime = len(uptime) > 0
	m.Calibrating = interval.Union(calibrating)
	m.Observed = interval.Union(uptime).Clip(interval.Of(span)).Without(m.Calibrating)
	return m
}

// forgetLoads lets go of what only measuring and finding incidents need, and leaves it ready for use.
func (m *Machine) forgetLoads() {
	m.ledger = ledger{}
	m.arrivals = nil
	m.signs = queueSigns{models: map[string]*modelSigns{}}
	m.lulls = lullSigns{}
	m.failures = failureSigns{latest: map[string]*failureRun{}}
	clear(m.stepSums)
}

// HadRequests reports whether any started in the period or reached into it.
func (m *Machine) HadRequests() bool { return len(m.Requests) > 0 || m.Levels.Above(0) > 0 }

// Watched reports whether tacho ran in front of the upstream in the period.
func (m *Machine) Watched() bool { return m.hasUptime || m.HadRequests() }

// addLoad takes loads in order of time.
func (m *Machine) addLoad(l *rollup.Load, r *reader) {
	if r.depth == inFull {
		m.ledger.add(l, r.Filter.Span.From.UnixMicro())
		for _, during := range l.Uncounted {
			m.uncounted = m.uncounted.Add(during)
		}
		for _, during := range l.Testing {
			m.Testing = m.Testing.Add(during)
		}
	}
	if m.Calibrating.Overlap(l.Span) > 0 {
		return
	}
	if r.depth == inFull {
		m.arrivals = append(m.arrivals, slotArrivals{Interval: l.Span, requests: l.Arrivals})
		r.addQueues(m, l)
		r.addFailures(m, l)
		m.lulls.add(l)
		m.Loadings.Merge(l.Loadings)
		m.addEnergy(l)
	}
	m.addTraffic(l)
	observed := m.observe(l)
	m.Levels.Merge(l.Levels)
	step := &m.stepSums[r.steps.of(l.Span.From)]
	step.addLevels(l.Levels)
	at := time.UnixMicro(l.Span.From).In(r.Zone)
	for i := range l.Models {
		load := &l.Models[i]
		m.model(load.Model).addLoad(load, l.Span.From)
		step.all.tokens += load.Tokens
		m.week.add(at, load.Tokens)
	}
	if observed > 0 {
		m.addBoards(l, observed, step)
	}
}

// observe returns the observed time in a load's span. A request proves that tacho ran, even
// if it died before the next heartbeat. A load does not say just when its requests ran, so
// they are taken to lie within the heartbeats' time as far as they fit.
func (m *Machine) observe(l *rollup.Load) int64 {
	announced := m.Observed.Overlap(l.Span)
	busy := l.Levels.Above(0)
	missing := busy - announced
	if missing <= 0 {
		return announced
	}
	for _, gap := range (interval.Set{l.Span}).Without(m.Observed) {
		gap.To = min(gap.To, gap.From+missing)
		missing -= gap.Length()
		m.unannounced = interval.Set(m.unannounced).Extend(gap)
	}
	return busy
}

// measure works out the figures, once all is read.
func (r *reader) measure(m *Machine) {
	idle := m.Observed.Length() - m.Levels.Above(0)
	m.Levels = append(rollup.Levels{idle}, m.Levels[min(len(m.Levels), 1):]...)
	m.silentHits = m.silentHitShare()
	// Every server caches by default, so that holds unless something shows otherwise.
	missed, _ := m.MissedShare(m.Requests.silentOnCache().With(record.Repeats))
	m.repeatsServed = 1 - missed.V
	m.Models = r.modelsOf(m)
	m.Use = r.useOf(m)
	if r.depth == inFull {
		m.Runtime = m.findRuntime()
		m.Server.setAgainst(&m.ledger, m.Observed)
		m.Energy = m.energy()
		m.Timeline = r.timeline(m)
		m.Busiest = m.busiestHour()
		for _, model := range m.signs.models {
			model.quiet.settle()
		}
		m.resampling = r.samplesToTake(m)
	}
}

// Busy is the share of observed time with a request in flight.
func (m *Machine) Busy() Value { return Ratio(m.Levels.Above(0), m.Observed.Length()) }

// PeakConcurrency is the most requests that were in flight.
func (m *Machine) PeakConcurrency() int { return len(m.Levels) - 1 }

// CanTellWaiting reports whether a queue would have been seen.
func (m *Machine) CanTellWaiting() bool {
	generations := m.Requests.Succeeded().Without(record.Scoring)
	limited := m.Setup.Number(generations.Commonest(Served), record.TraitBatchLimit).Known
	streams := generations.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.FirstToken }).N
	return m.PeakConcurrency() < 2 || m.Server.KnowsWaiting || limited || 2*streams >= generations.Count()
}

// MeanConcurrency is over the observed time.
func (m *Machine) MeanConcurrency() Value {
	return Ratio(requestSeconds(m.Levels), m.Observed.Seconds())
}

func requestSeconds(levels rollup.Levels) (seconds float64) {
	for level, spent := range levels {
		seconds += float64(level) * interval.Seconds(spent)
	}
	return seconds
}

func (m *Machine) findRuntime() record.Runtime {
	if runtime, _ := m.Setup.Value("", record.TraitRuntime); runtime != "" {
		return record.Runtime(runtime)
	}
	return record.Runtime(m.Requests.Commonest(func(k *record.Kind) string { return string(k.Runtime) }))
}
