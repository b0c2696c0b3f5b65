package summary

import (
	"context"
	"maps"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Queue says when a machine's requests had to wait for a slot, and what is known of why.
type Queue struct {
	Incidents Incidents
	// Covered is the share of the arrivals at a queue that the incidents hold. Past a bound the
	// smallest stretches are left out.
	Covered float64
	// Told, Above and Late are the time with a queue by each sign of one: by the server's own figures,
	// by more in flight than the batch limit, and by late first tokens. Tests and stalls are left out.
	Told, Above, Late interval.Set
	// Limit is the batch limit that was last exceeded.
	Limit record.Opt[int64]
	// Running is about how many the server ran at once while others waited.
	Running record.Opt[int64]
	// KVUse is the highest reading while others waited, and Preempted is set if the server had to
	// set requests aside then.
	KVUse     Value
	Preempted bool

	// work is what each client asked of the server while there was a queue.
	work map[string]float64
}

// queueSigns are what a machine's loads and samples show, before it is judged.
type queueSigns struct {
	told, above interval.Set
	// calm is when the server said that nothing waited.
	calm   interval.Set
	models map[string]*modelSigns
	// readings are the samples that had requests waiting.
	readings []record.ServerSample
	// mostRunning is the highest of all the samples.
	mostRunning int64

	// setup is the environment as of the latest load, and nextTrait the first trait after that.
	setup     Setup
	nextTrait int
}

type modelSigns struct {
	quiet quiet
	lates []rollup.Late
}

func (r *reader) addQueues(m *Machine, l *rollup.Load) {
	signs := &m.signs
	for _, during := range l.Queued {
		signs.told = signs.told.Add(during)
	}
	setup := r.setupBy(m, l.Span.To)
	// Names that lead to one model share its slots.
	sharing := map[string][]*rollup.Queue{}
	for i := range l.Queues {
		q := &l.Queues[i]
		own := signs.model(q.Model)
		own.quiet.samples = append(own.quiet.samples, q.Quiet...)
		own.lates = append(own.lates, q.Lates...)
		if q.Floors != nil {
			sharing[setup.loaded(q.Model)] = append(sharing[setup.loaded(q.Model)], q)
		}
	}
	for _, model := range slices.Sorted(maps.Keys(sharing)) {
		limit := setup.Number(sharing[model][0].Model, record.TraitBatchLimit)
		if !limit.Known || limit.V >= int64(len(l.Levels)-1) {
			continue
		}
		for _, during := range l.Above(limit.V, sharing[model]) {
			// The first to wait arrived in the second before.
			during.From -= second
			signs.above = signs.above.Add(during)
			m.Queue.Limit = limit
		}
	}
}

func (signs *queueSigns) model(name string) *modelSigns {
	if signs.models[name] == nil && len(signs.models) >= maxModels {
		name = record.Others
	}
	if signs.models[name] == nil {
		signs.models[name] = &modelSigns{}
	}
	return signs.models[name]
}

// setupBy is [History.SetupAt], for moments that come in order.
func (r *reader) setupBy(m *Machine, at int64) Setup {
	signs := &m.signs
	traits := r.History.Facts.Traits
	for signs.nextTrait < len(traits) && traits[signs.nextTrait].At.UnixMicro() <= at {
		signs.nextTrait++
		signs.setup = nil
	}
	if signs.setup == nil {
		signs.setup = r.History.SetupAt(m.Name, time.UnixMicro(at))
	}
	return signs.setup
}

// addReading takes a sample that says how many waited at the end of lately.
func (signs *queueSigns) addReading(sample *record.ServerSample, lately interval.Interval) {
	signs.mostRunning = max(signs.mostRunning, sample.Running.V)
	if sample.Waiting.V == 0 {
		signs.calm = signs.calm.Add(lately)
		return
	}
	reading := *sample
	reading.Span = lately.Span()
	// A copy of the database repeats each reading, which does not make a queue last.
	if n := len(signs.readings); n > 0 && signs.readings[n-1].To.Equal(reading.To) {
		if reading.Waiting.V > signs.readings[n-1].Waiting.V {
			signs.readings[n-1] = reading
		}
		return
	}
	signs.readings = append(signs.readings, reading)
}

// showsFull reports whether a reading by itself shows more than a wait for the next steps.
func (signs *queueSigns) showsFull(reading *record.ServerSample) bool {
	const nearlyAll = 0.8
	hadRoom := reading.Running.Known && float64(reading.Running.V) < nearlyAll*float64(signs.mostRunning)
	return reading.Waiting.V > 2 && (!hadRoom || reading.KVUse.V >= nearlyAll)
}

// toldQueues leaves out a lone reading, unless the server was full then.
func (signs *queueSigns) toldQueues() interval.Set {
	told := slices.Clone(signs.told)
	for i, reading := range signs.readings {
		follows := i > 0 && reading.From.Sub(signs.readings[i-1].To) < record.SampleEvery
		followed := i+1 < len(signs.readings) && signs.readings[i+1].From.Sub(reading.To) < record.SampleEvery
		if follows || followed || signs.showsFull(&reading) {
			told = append(told, interval.Of(reading.Span))
		}
	}
	return interval.Union(told)
}

// farLater is how many times its quiet time a first token takes before that is put down to a queue.
const farLater = 3

// waited reports whether the first tokens came later than their prompts, or one being read before them, explain.
func (q *quiet) waited(late *rollup.Late) bool {
	usual := q.firstToken(late.Prompt / late.Requests)
	each := interval.Seconds(late.Waited / late.Requests)
	return usual.Known && each >= record.MinWait.Seconds()+max(farLater*usual.V, q.perToken*float64(late.LongestPrompt))
}

// lateQueues also returns how many ran at once, for each request that waited.
func (signs *queueSigns) lateQueues() (_ interval.Set, running rollup.Counts) {
	var all []interval.Interval
	for _, model := range signs.models {
		for i := range model.lates {
			if late := &model.lates[i]; model.quiet.waited(late) {
				all = append(all, late.Interval)
				running.Add(late.Running, min(late.Running, 1)*late.Requests)
			}
		}
	}
	return interval.Union(all), running
}

func (r *reader) findQueues(ctx context.Context, m *Machine) error {
	q := &m.Queue
	excused := interval.Union(slices.Concat(m.Testing, m.Calibrating, m.stalled))
	period := interval.Of(r.Filter.Span)
	for _, model := range m.Models[:min(len(m.Models), MaxFitted)] {
		if signs := m.signs.models[model.Name]; signs != nil && len(signs.lates) > 0 {
			signs.quiet.fit = perf.NewFit(m.observations(model.Name, period), m.known(model))
		}
	}
	late, running := m.signs.lateQueues()
	q.Told = m.signs.toldQueues().Without(excused).Clip(period)
	q.Above = m.signs.above.Without(excused).Clip(period)
	// A short queue may lie between two readings, but then others are seen that were as short.
	q.Late = late.Without(m.signs.calm.Without(q.Told)).Without(excused).Clip(period)
	q.readServer(m.signs.readings, running)

	var stretches []interval.Interval
	for _, during := range slices.Concat(q.Told, q.Above, q.Late) {
		stretches = append(stretches, wholeSeconds(during))
	}
	var kept interval.Set
	kept, q.Covered = m.arrivals.largest(interval.Union(stretches))
	for _, stretch := range kept {
		if n := len(q.Incidents); n == 0 || stretch.From-q.Incidents[n-1].Span.To > oneIncident {
			q.Incidents = append(q.Incidents, &Incident{Kind: Queueing, Upstream: m.Name, Span: stretch})
		}
		latest := q.Incidents[len(q.Incidents)-1]
		latest.Span.To = stretch.To
		latest.stretches = append(latest.stretches, stretch)
	}
	q.work = map[string]float64{}
	for _, in := range q.Incidents {
		var err error
		if in.arrived, err = r.arrivedIn(ctx, m, in.stretches); err != nil {
			return err
		}
		in.Requests = r.Held(in)
		if err := r.addWork(ctx, m, in); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) readServer(readings []record.ServerSample, inferred rollup.Counts) {
	var running rollup.Counts
	for _, reading := range readings {
		if q.Told.Overlap(interval.Of(reading.Span)) == 0 {
			continue
		}
		q.KVUse = record.Max(q.KVUse, reading.KVUse)
		q.Preempted = q.Preempted || reading.Preempted.V > 0
		if reading.Running.V > 0 {
			running.Add(reading.Running.V, 1)
		}
	}
	// A reading may fall between one request's end and the next's start.
	q.Running = running.Distribution().Tokens(90).Or(inferred.Distribution().Tokens(50))
}

// During is the time with a queue, by any sign of one.
func (q *Queue) During() interval.Set { return interval.Union(slices.Concat(q.Told, q.Above, q.Late)) }
