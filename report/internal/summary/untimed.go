package summary

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A trace is one model's imported requests that have no timings. No rollup counts them.
type trace struct {
	record.Served
	requests int64
	slots    []slotTraffic
}

// workloadOutlooks replays each of the period's traces against the calibrations that it may be meant for.
func (s *Summary) workloadOutlooks(ctx context.Context, q Question) (all []*Outlook, _ error) {
	traces, err := s.traces(ctx)
	if err != nil {
		return nil, err
	}
	type replay struct {
		of *trace
		on fitted
	}
	var replays []replay
	var sizes []int64
	var unanswered []*Outlook
	for _, t := range traces {
		doubt := NotReplayed
		var servers []fitted
		if s.Study != Routine {
			doubt = NoCalibration
			servers = s.calibratedFor(t)
		}
		if len(servers) == 0 {
			unanswered = append(unanswered, t.unanswered(doubt))
		}
		for _, f := range servers[:min(len(servers), MaxFitted-len(replays))] {
			replays = append(replays, replay{of: t, on: f})
			sizes = append(sizes, t.requests)
		}
	}
	if err := s.Bounds.checkReplaying(sizes, q.Scales); err != nil {
		return nil, err
	}
	for _, one := range replays {
		o, err := s.replayTrace(ctx, one.of, one.on, q)
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return append(all, unanswered...), nil
}

func (t *trace) unanswered(doubt Doubt) *Outlook {
	return &Outlook{
		Machine: &Machine{Name: t.Upstream},
		Model:   &Model{Name: t.Model},
		Doubt:   doubt,
		Untimed: t.requests,
	}
}

// eachUntimed visits the untimed generations of some spans, with the model that each names, if any.
func (s *Summary) eachUntimed(
	ctx context.Context, during interval.Set, visit func(record.Served, *record.Request) error,
) error {
	for _, span := range during {
		err := s.source.Requests(ctx, span.Span(), func(r *record.Request) error {
			if !r.Untimed() || !r.API.Generates() || record.Plausible(r.CompletionTokens).V == 0 {
				return nil
			}
			upstream := cmp.Or(r.Upstream, record.DefaultUpstream)
			return visit(record.Served{Upstream: upstream, Model: r.AnsweringModel()}, r)
		}, record.KindFields()...)
		if err != nil {
			return err
		}
	}
	return nil
}

// grows reports whether the filter's client and user are r's. Its upstream and model choose among the servers.
func (s *Summary) grows(r *record.Request) bool {
	senders := record.Query{Rules: s.Filter.Rules, Client: s.Filter.Client, User: s.Filter.User}
	kind := r.Kind()
	kind.User = r.User
	return senders.Admits(&kind)
}

// traces returns those of which the filter takes something, the largest first.
func (s *Summary) traces(ctx context.Context) ([]*trace, error) {
	found := map[record.Served]*trace{}
	wanted := map[record.Served]bool{}
	period := interval.Set{interval.Of(s.Filter.Span)}
	err := s.eachUntimed(ctx, period, func(on record.Served, r *record.Request) error {
		if found[on] == nil && len(found) == maxModels {
			return nil
		}
		t := cmp.Or(found[on], &trace{Served: on})
		found[on] = t
		wanted[on] = wanted[on] || s.grows(r)
		t.requests++
		slot := interval.Step(r.StartedAt.UnixMicro(), rollup.Slot.Microseconds())
		if len(t.slots) == 0 || t.slots[len(t.slots)-1].Interval != slot {
			t.slots = append(t.slots, slotTraffic{Interval: slot})
		}
		t.slots[len(t.slots)-1].Requests++
		t.slots[len(t.slots)-1].Completion += r.CompletionTokens.V
		return nil
	})
	maps.DeleteFunc(found, func(on record.Served, _ *trace) bool {
		return !wanted[on] || on.Model != "" && s.Filter.Model != "" && on.Model != s.Filter.Model
	})
	traces := slices.SortedFunc(maps.Values(found), func(a, b *trace) int {
		return cmp.Or(cmp.Compare(b.requests, a.requests),
			cmp.Compare(a.Upstream, b.Upstream), cmp.Compare(a.Model, b.Model))
	})
	return traces[:min(len(traces), MaxFitted)], err
}

// calibratedFor returns today's servers of the trace's model, or of every model if it names none. If its own
// upstream has some, it is meant for those.
func (s *Summary) calibratedFor(t *trace) (all []fitted) {
	today := record.AllTime().To
	tried := map[record.Served]bool{}
	for _, made := range s.History.Facts.Calibrations {
		on := record.Served{Upstream: made.Upstream, Model: cmp.Or(t.Model, s.Filter.Model, made.Model)}
		if tried[on] || !s.includes(on.Upstream) {
			continue
		}
		tried[on] = true
		m := &Machine{Name: on.Upstream, Setup: s.History.SetupAt(on.Upstream, today)}
		m.Runtime = m.findRuntime()
		c := s.History.InForce(on, m.Setup, today)
		if c == nil || len(s.History.SetupAt(on.Upstream, c.Span.To).differences(m.Setup, c.Model)) > 0 {
			continue
		}
		model := &Model{Name: on.Model, Calibration: c, Since: c.Span.From.UnixMicro()}
		model.Fit = fitWith(nil, c, m.known(model), m.Setup.Number(on.Model, record.TraitBatchLimit))
		if model.Fit != nil && len(c.Levels) > 1 {
			all = append(all, fitted{Machine: m, model: model})
		}
	}
	elsewhere := func(f fitted) bool { return f.Name != t.Upstream }
	if own := slices.DeleteFunc(slices.Clone(all), elsewhere); len(own) > 0 {
		return own
	}
	return all
}

func (s *Summary) replayTrace(ctx context.Context, t *trace, f fitted, q Question) (*Outlook, error) {
	f.traffic = map[string][]slotTraffic{f.model.Name: t.slots}
	o := &Outlook{Machine: f.Machine, Model: f.model, Untimed: t.requests, Busiest: f.peakOf(f.model.Name)}
	period := interval.Of(s.Filter.Span)
	peak, err := s.traceJobs(ctx, t, interval.Set{o.Busiest.Within(period)}, 5*maxPeakJobs)
	if err != nil {
		return nil, err
	}
	jobs, err := s.traceJobs(ctx, t, f.hoursToReplay(f.model.Name, t.requests, period), 2*maxJobs)
	if err != nil {
		return nil, err
	}
	server := o.knownServer()
	if server.Slots == 0 {
		server = o.calibratedSlots(server)
		o.SlotsInferred = server.Slots > 0
	}
	o.Slots = server.Slots
	o.KV = server.KV
	forecaster := perf.NewUncheckedForecaster(f.model.Fit, server)
	forecaster.Resize(q.BatchLimit, q.Replicas)
	o.replay(ctx, forecaster, perf.NewWorkload(jobs), perf.NewWorkload(peak), q)
	return o, ctx.Err()
}

// calibratedSlots limits a server that queued in its calibration, or is of a kind that has few slots.
func (o *Outlook) calibratedSlots(server perf.Server) perf.Server {
	ran := o.Model.ranInCalibration()
	levels := o.Model.Calibration.Levels
	queued := queuedAt(levels[len(levels)-1], record.Opt[int64]{})
	if queued || hasFewSlots(o.Machine.Runtime) {
		server.Slots = ran
		server.SlotsAtLeast = !queued
	}
	return server
}

// traceJobs returns at most limit, in order of arrival.
func (s *Summary) traceJobs(ctx context.Context, t *trace, during interval.Set, limit int) (jobs []perf.Job, _ error) {
	err := s.eachUntimed(ctx, during, func(on record.Served, r *record.Request) error {
		if on == t.Served && len(jobs) < limit {
			job := sizedJob(r)
			job.Output = max(job.Output, 1)
			job.At = interval.Seconds(r.StartedAt.Sub(s.Filter.Span.From).Microseconds())
			job.Counts = true
			job.Grows = s.grows(r)
			job.Untimed = true
			jobs = append(jobs, job)
		}
		return nil
	})
	return jobs, err
}
