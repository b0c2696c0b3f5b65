package summary

import (
	"cmp"
	"context"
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

	Busiest   interval.Interval
	Replayed  int
	Headroom  perf.Headroom
	Scenarios []perf.Scenario
}

// A Doubt is why a forecast gives no number.
type Doubt string

// The doubts.
const (
	TooFewRequests Doubt = "too_few_requests"
	NeverBatched   Doubt = "never_batched"
	PoorFit        Doubt = "poor_fit"
)

// MaxFitError is the most that a model may miss its own period by.
const MaxFitError = 0.25

// Outlooks forecasts every model or, without scales, each machine's busiest.
func (s *Summary) Outlooks(ctx context.Context, q Question) (all []*Outlook, _ error) {
	const mostMachines = 4
	for _, f := range s.studied() {
		if len(q.Scales) == 0 && (f.model != f.Models[0] || len(all) == mostMachines) {
			continue
		}
		if s.Study != Routine && len(f.model.Requests.Where(s.Filter.Admits)) == 0 {
			continue
		}
		o, err := s.outlook(ctx, f, q)
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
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
	checked := interval.Set{o.Busiest}
	if len(q.Scales) > 0 || o.Busiest.From < f.model.Since || len(peak) < perf.MinObservations {
		limit := 2 * maxJobs
		checked = f.hoursToReplay(f.model, period)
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
	if len(happened) < perf.MinObservations || len(peak) == 0 {
		return o, nil
	}
	forecaster := o.bestServer(perf.NewWorkload(happened))
	o.Error = record.Some(forecaster.Error)
	o.Replayed = len(jobs)
	switch {
	case fit.Seen.Running < 1.5 && cmp.Or(q.BatchLimit, o.Slots) != 1:
		o.Doubt = NeverBatched
	case forecaster.Error > MaxFitError:
		o.Doubt = PoorFit
	default:
		o.Doubt = ""
		forecaster.Resize(q.BatchLimit, q.Replicas)
		err = o.answer(ctx, forecaster, perf.NewWorkload(jobs), perf.NewWorkload(peak), q)
	}
	return o, err
}

func (o *Outlook) answer(ctx context.Context, f *perf.Forecaster, period, peak *perf.Workload, q Question) error {
	o.Headroom = f.Headroom(peak, q.Targets)
	for _, scale := range q.Scales {
		if err := ctx.Err(); err != nil {
			return err
		}
		o.Scenarios = append(o.Scenarios, f.Scenario(period, peak, scale))
	}
	return nil
}

// bestServer takes the limits that are known. Where requests queued short of those, it tries the
// most that were seen to run, and the most that they held, and keeps the limit that replays best.
func (o *Outlook) bestServer(happened *perf.Workload) *perf.Forecaster {
	m, name, fit := o.Machine, o.Model.Name, o.Model.Fit
	known := perf.Server{
		Slots: int(m.Setup.Number(name, record.TraitBatchLimit).V),
		KV:    float64(m.Setup.Number(name, record.TraitKVTokens).V),
	}
	servers := []perf.Server{known}
	running := int(m.Queue.Running.V)
	if known.Slots == 0 && running > 0 {
		servers = append(servers, perf.Server{Slots: running, KV: known.KV})
	}
	if known.KV == 0 && running > 0 && (known.Slots == 0 || running < known.Slots) {
		servers = append(servers, perf.Server{Slots: known.Slots, KV: fit.Seen.Context})
	}
	var best *perf.Forecaster
	for _, server := range servers {
		// A guess must be clearly better.
		if f := perf.NewForecaster(fit, server, happened); best == nil || f.Error < 0.8*best.Error {
			best = f
		}
	}
	o.Slots = best.Slots
	o.KV = best.KV
	o.SlotsInferred = best.Slots != known.Slots
	o.KVInferred = best.KV != known.KV
	return best
}
