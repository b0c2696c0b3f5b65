package summary

import (
	"context"
	"math"
	"slices"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
)

// A Question is what a forecast is asked.
type Question struct {
	// Scales may be none, which leaves only the busiest hour to be replayed.
	Scales []float64
	// BatchLimit and Replicas are today's where they are 0.
	BatchLimit, Replicas int
	Targets              perf.Targets
}

// An Outlook is what one model on one machine would do with other traffic.
type Outlook struct {
	Machine *Machine
	Model   *Model
	// Doubt is why there is no forecast, if so. The rest may then be empty.
	Doubt Doubt
	// Error is how far the replay of what happened missed it, as a share.
	Error Value
	// Slots and KV are today's limits, and 0 where none is known. Each was Inferred if it came from a queue.
	Slots                     int
	KV                        float64
	SlotsInferred, KVInferred bool

	// Untimed counts the requests of a workload, which is replayed against a calibration. It is 0 for real traffic.
	Untimed int64

	Busiest   interval.Interval
	Headroom  perf.Headroom
	Scenarios []perf.Scenario

	// These are kept so that the busiest hour can be replayed again. They are nil where there is a doubt.
	forecaster *perf.Forecaster
	peak       *perf.Workload
}

// BusiestHourAt replays the busiest hour alone, at each scale. It reads no rows. It takes an outlook without a doubt.
func (o *Outlook) BusiestHourAt(ctx context.Context, scales []float64) (scenarios []perf.Scenario) {
	for _, scale := range scales {
		scenarios = append(scenarios, o.forecaster.BusiestHour(ctx, o.peak, scale))
	}
	return scenarios
}

// A Doubt is why a forecast gives no number.
type Doubt string

// The doubts.
const (
	TooFewRequests Doubt = "too_few_requests"
	NeverBatched   Doubt = "never_batched"
	PoorFit        Doubt = "poor_fit"
	NoCalibration  Doubt = "no_calibration"
	// NotReplayed is a workload in a report, which only points to the forecast.
	NotReplayed Doubt = "workload"
)

// MaxFitError is the most that a model may miss its own period by.
const MaxFitError = 0.25

// Outlooks forecasts every model or, without scales, each machine's busiest.
func (s *Summary) Outlooks(ctx context.Context, q Question) (all []*Outlook, _ error) {
	const mostMachines = 4
	var models []fitted
	for _, f := range s.studied() {
		if len(q.Scales) == 0 && (f.model != f.Models[0] || len(models) == mostMachines) {
			continue
		}
		if s.Study == Routine || s.Concerns(f.model) {
			models = append(models, f)
		}
	}
	var sizes []int64
	for _, f := range models {
		if f.model.Fit != nil {
			sizes = append(sizes, f.model.Requests.Count())
		}
	}
	if err := s.Bounds.checkReplaying(sizes, q.Scales); err != nil {
		return nil, err
	}
	for _, f := range models {
		o, err := s.outlook(ctx, f, q)
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	// Looking for a workload takes a pass over the rows, which a period of real traffic is spared.
	answered := slices.ContainsFunc(all, func(o *Outlook) bool { return o.Doubt == "" })
	tooLong := s.Bounds.checkReading(s.Machines) != nil
	if answered || tooLong || s.Study == Routine && (len(s.Requests) > 0 || s.Filtered()) {
		return all, nil //nolint:nilerr // the traffic's outlooks stand without a workload's
	}
	workloads, err := s.workloadOutlooks(ctx, q)
	return append(all, workloads...), err
}

func (s *Summary) outlook(ctx context.Context, f fitted, q Question) (*Outlook, error) {
	o := &Outlook{Machine: f.Machine, Model: f.model, Doubt: TooFewRequests, Busiest: f.peakOf(f.model.Name)}
	fit := f.model.Fit
	if fit == nil {
		return o, nil
	}
	peak, err := s.readJobs(ctx, f, interval.Set{o.Busiest}, 5*maxPeakJobs)
	if err != nil {
		return nil, err
	}
	period := interval.Of(s.Filter.Span)
	jobs := slices.Clone(peak)
	if len(q.Scales) > 0 || o.Busiest.From < f.model.Since || len(peak) < perf.MinObservations {
		limit := 2 * maxJobs
		checked := f.hoursToReplay(f.model.Name, f.model.Requests.Count(), period)
		if len(q.Scales) == 0 {
			limit = maxPeakJobs
			checked = interval.Set{{From: f.model.Since, To: period.To}}
		}
		if jobs, err = s.readJobs(ctx, f, checked, limit); err != nil {
			return nil, err
		}
	}
	// Only what ran on today's environment can check today's model.
	since := interval.Seconds(f.model.Since - period.From)
	happened := slices.DeleteFunc(slices.Clone(jobs), func(j perf.Job) bool { return j.At < since })
	if len(peak) == 0 {
		return o, nil
	}
	o.answer(ctx, perf.NewWorkload(happened), perf.NewWorkload(jobs), perf.NewWorkload(peak), q)
	return o, ctx.Err()
}

func (o *Outlook) answer(ctx context.Context, happened, period, peak *perf.Workload, q Question) {
	if happened.Counted() < perf.MinObservations || peak.Counted() == 0 {
		return
	}
	known := o.knownServer()
	servers := o.possibleServers(known, happened)
	f := perf.NewForecaster(ctx, o.Model.Fit, happened, servers[0], servers[1:]...)
	o.Slots = f.Slots
	o.KV = f.KV
	o.SlotsInferred = f.Slots != known.Slots
	o.KVInferred = f.KV != known.KV && f.KV > 0
	o.Error = record.Some(f.Error)
	f.Resize(q.BatchLimit, q.Replicas)
	switch {
	case o.Model.Fit.Seen.Running < 1.5 && (f.Slots != 1 || f.SlotsAtLeast):
		o.Doubt = NeverBatched
	case f.Error > MaxFitError:
		o.Doubt = PoorFit
	default:
		o.replay(ctx, f, period, peak, q)
	}
}

func (o *Outlook) replay(ctx context.Context, f *perf.Forecaster, period, peak *perf.Workload, q Question) {
	o.Doubt = ""
	o.forecaster = f
	o.peak = peak
	o.Headroom = f.Headroom(ctx, peak, q.Targets)
	for _, scale := range q.Scales {
		o.Scenarios = append(o.Scenarios, f.Scenario(ctx, period, peak, scale))
	}
}

// knownServer has the limits that the probes and the settings give.
func (o *Outlook) knownServer() perf.Server {
	return perf.Server{
		Slots: int(o.Machine.Setup.Number(o.Model.Name, record.TraitBatchLimit).V),
		KV:    float64(o.Machine.Setup.Number(o.Model.Name, record.TraitKVTokens).V),
	}
}

// hasFewSlots reports whether a server of that kind always has a batch limit, and a low one.
func hasFewSlots(runtime record.Runtime) bool {
	return runtime == record.LlamaCpp || runtime == record.Ollama
}

// possibleServers returns the limits that are worth a replay, the likeliest first.
func (o *Outlook) possibleServers(known perf.Server, happened *perf.Workload) []perf.Server {
	seen := o.Model.Fit.Seen
	streaming, inFlight := happened.AtOnce()
	queuedAt := int(o.Machine.Queue.Running.V)
	runtime := o.Machine.RuntimeOf(o.Model.Requests)
	withSlots := func(slots int) perf.Server { return perf.Server{Slots: slots, KV: known.KV} }

	servers := []perf.Server{known}
	switch {
	case known.Slots > 0:
		if streaming > known.Slots {
			// Several engines are behind one address, each with that limit.
			servers = append(servers, withSlots((streaming+known.Slots/2)/known.Slots*known.Slots))
		}
	case queuedAt > 0:
		servers = []perf.Server{withSlots(queuedAt), withSlots(max(streaming, 1)), known}
	case hasFewSlots(runtime):
		// The next request past what was seen may well be the one that waits.
		likeliest := withSlots(max(streaming, int(math.Round(seen.Running)), 1))
		likeliest.SlotsAtLeast = streaming == 0 || inFlight < streaming+2
		servers = []perf.Server{likeliest, withSlots(max(streaming, 1))}
	case streaming > 0 && inFlight > streaming:
		servers = append(servers, withSlots(streaming))
	}
	// Unstreamed requests do not show when they began to run.
	hidden := known.Slots == 0 && streaming == 0
	for slots := o.Model.ranInCalibration(); hidden && slots < min(inFlight, 64); slots *= 2 {
		servers = append(servers, withSlots(slots))
	}
	// The tokens seen overstate the cache: they count a shared prefix many times, and requests that were set aside.
	shortOfSlots := queuedAt > 0 && (known.Slots == 0 || queuedAt < known.Slots)
	if known.KV == 0 && shortOfSlots || known.KV > 0 && seen.Context > known.KV {
		for _, share := range []float64{1.05, 1, 0.95, 0.9} {
			servers = append(servers, perf.Server{Slots: known.Slots, KV: math.Round(share * seen.Context)})
		}
	}
	return servers
}

// ranInCalibration is the most that a current calibration ran at once without a queue, or else 1.
func (m *Model) ranInCalibration() int {
	most := 1
	if m.Calibration == nil || m.Staleness != (Staleness{}) {
		return most
	}
	for _, level := range m.Calibration.Levels {
		if level.DecodeTokS.Known && !queuedAt(level, record.Opt[int64]{}) {
			most = max(most, level.Concurrency)
		}
	}
	return most
}
