package perf

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// A Range is an estimate, and what the truth is likely to lie between.
type Range struct{ Value, Low, High float64 }

// Times are percentiles of what requests meet.
type Times struct{ P50, P95 Range }

// A Scenario is what a workload would meet at one scale.
type Scenario struct {
	Scale               float64
	Latency, FirstToken Times
	// Busiest has the 95th percentiles of the busiest hour, which are what targets apply to.
	Busiest Targets
	// Overloaded is set if requests come faster than the server finishes them, in the busiest hour.
	Overloaded bool
	// Extrapolated is set if more run at once than the fit has seen.
	Extrapolated bool
}

// A Forecaster replays workloads through a fitted server.
type Forecaster struct {
	Server
	fit *Fit
	// latencyError and firstTokenError are the shares by which it missed what really happened.
	latencyError, firstTokenError float64
	// Error is the worse of those, where the first token counts only as far as it matters to the latency.
	Error float64
}

// NewForecaster takes servers that lack their model, the likeliest first, and keeps the one that best
// replays jobs that ran on it. Like the methods, it returns something of no use once ctx has ended.
func NewForecaster(ctx context.Context, fit *Fit, happened *Workload, likeliest Server, others ...Server) *Forecaster {
	happened = happened.sampled(maxChecked)
	jobs := happened.scaled(1)
	met := timesMet(happened)
	try := func(server Server) *Forecaster {
		f := newForecaster(fit, server)
		f.check(f.replay(ctx, jobs), met)
		return f
	}
	best := try(likeliest)
	// Another must be clearly better.
	bar := min(0.8*best.Error, best.Error-0.03)
	for _, server := range others {
		if bar <= 0 {
			break
		}
		if f := try(server); f.Error < bar {
			best = f
			bar = f.Error
		}
	}
	return best
}

// uncheckedError is what a model is taken to miss by when no traffic has checked it. It is an assumption.
const uncheckedError = 0.15

// NewUncheckedForecaster is for a server that only a calibration has shown. Its Error means nothing.
func NewUncheckedForecaster(fit *Fit, server Server) *Forecaster {
	f := newForecaster(fit, server)
	f.latencyError = uncheckedError
	f.firstTokenError = uncheckedError
	return f
}

func newForecaster(fit *Fit, server Server) *Forecaster {
	f := &Forecaster{Server: server, fit: fit}
	f.Model = fit.Model
	f.shown = fit.busier
	f.setSeen()
	return f
}

func (f *Forecaster) setSeen() {
	const slack = 1.25
	f.seen = Load{Running: slack * f.fit.Seen.Running, Context: slack * f.fit.Seen.Context}
	if f.Slots > 0 && float64(f.Slots) <= f.seen.Running {
		// It has been seen full, so no more traffic takes it further.
		f.seen = Load{Running: float64(f.Slots), Context: math.Inf(1)}
	}
}

// timesMet is what really happened, as an outcome.
func timesMet(happened *Workload) *outcome {
	counted := slices.DeleteFunc(slices.Clone(happened.jobs), func(j Job) bool { return !j.Counts })
	return &outcome{
		latencies:   sorted(counted, func(j *Job) float64 { return j.Latency }),
		firstTokens: sorted(counted, func(j *Job) float64 { return j.FirstToken }),
	}
}

func (f *Forecaster) check(replayed, met *outcome) {
	for _, p := range []float64{0.5, 0.95} {
		latency := max(quantile(met.latencies, p), 1e-6)
		f.latencyError = max(f.latencyError, math.Abs(quantile(replayed.latencies, p)/latency-1))
		// With some unseen, the two sets would not be of the same requests.
		if quantile(met.firstTokens, 0.02) > 0 {
			firstToken := quantile(met.firstTokens, p)
			missed := math.Abs(quantile(replayed.firstTokens, p) - firstToken)
			f.firstTokenError = max(f.firstTokenError, missed/firstToken)
			f.Error = max(f.Error, missed/max(firstToken, latency/2))
		}
	}
	f.Error = max(f.Error, f.latencyError)
}

// Resize changes the batch limit, unless that is 0, and the number of replicas.
func (f *Forecaster) Resize(slots, replicas int) {
	if slots > 0 {
		f.Slots = slots
		f.SlotsAtLeast = false
	}
	f.Replicas = replicas
	f.setSeen()
}

// extremes are about the quickest and the slowest servers that the data allow, at some load.
func (f *Forecaster) extremes(load Load) (quick, slow Server) {
	byPace := func(a, b Costs) int { return cmp.Compare(f.with(a).PerToken(load), f.with(b).PerToken(load)) }
	likely := slices.SortedFunc(slices.Values(f.fit.resampled), byPace)
	likely = slices.Concat(likely[len(likely)/40:len(likely)-len(likely)/40], f.fit.rivals, []Costs{f.Costs})
	quick = f.Server
	slow = f.Server
	quick.Costs = slices.MinFunc(likely, byPace)
	slow.Costs = slices.MaxFunc(likely, byPace)
	// What it missed its own period by may lie in the steps, and then a queue multiplies it.
	for t := range terms {
		quick.Costs[t] /= 1 + min(f.latencyError, 1)
		slow.Costs[t] *= 1 + min(f.latencyError, 1)
	}
	if f.SlotsAtLeast {
		quick.Slots = 0
	}

	// Past what was seen, steps may grow slower or faster. A steep slope is mostly reading the KV cache, which
	// goes on as it began. A slight one is mostly the quirks of kernels, which are a share of the constant.
	seen := f.fit.Seen.Running
	slope := f.perRequest(f.fit.Usual)
	quirks := f.Costs[PerStep] / max(seen, 16)
	quick.unseen = bend{knee: seen, seconds: -min(max(0.25*slope, 0.15*quirks), slope)}
	slow.unseen = bend{knee: seen, seconds: max(0.15*slope, 0.1*quirks)}
	return quick, slow
}

// leastError is what even a replay that matched its own period is taken to miss by.
const leastError = 0.04

// Scenario replays a period at a scale. busiest is its busiest hour.
func (f *Forecaster) Scenario(ctx context.Context, period, busiest *Workload, scale float64) Scenario {
	outcomes := f.outcomes(ctx, period.sampled(int(maxReplayed/max(scale, 1))), scale)
	return f.scenario(scale, outcomes, f.replayPeak(ctx, busiest, scale))
}

// BusiestHour is the scenario of a period that is only that hour.
func (f *Forecaster) BusiestHour(ctx context.Context, busiest *Workload, scale float64) Scenario {
	outcomes := f.outcomes(ctx, busiest.peakFor(scale), scale)
	return f.scenario(scale, outcomes, outcomes[0])
}

// Replayed is about how many requests a scenario replays, of a period that has so many.
func Replayed(requests int64, scale float64) int64 {
	return int64(min(float64(requests)*max(scale, 1), maxReplayed))
}

// outcomes are those of the likeliest server, the quickest and the slowest.
func (f *Forecaster) outcomes(ctx context.Context, w *Workload, scale float64) []*outcome {
	best := f.replay(ctx, w.scaled(scale))
	quick, slow := f.extremes(best.load())
	return []*outcome{best, quick.replay(ctx, w.scaledBy(scale, 2)), slow.replay(ctx, w.scaledBy(scale, 3))}
}

func (f *Forecaster) scenario(scale float64, outcomes []*outcome, peak *outcome) Scenario {
	return Scenario{
		Scale:        scale,
		Latency:      timesOf(outcomes, func(o *outcome) []float64 { return o.latencies }, 0),
		FirstToken:   timesOf(outcomes, func(o *outcome) []float64 { return o.firstTokens }, f.firstTokenError),
		Busiest:      peak.p95(),
		Overloaded:   peak.overloaded(),
		Extrapolated: f.extrapolated(outcomes[0]) || f.extrapolated(peak),
	}
}

// These bound the jobs in one replay: of what happened, of a period, and of its busiest hour.
const (
	maxChecked      = 20_000
	maxReplayed     = 100_000
	maxPeakReplayed = 8000
)

func (s *Server) replayPeak(ctx context.Context, busiest *Workload, scale float64) *outcome {
	return s.replay(ctx, busiest.peakFor(scale).scaled(scale))
}

// peakFor is as much of a busiest hour as is replayed at a scale.
func (w *Workload) peakFor(scale float64) *Workload {
	return w.densest(int(maxPeakReplayed / max(scale, 1)))
}

func (out *outcome) p95() Targets {
	return Targets{FirstToken: quantile(out.firstTokens, 0.95), Latency: quantile(out.latencies, 0.95)}
}

func (out *outcome) overloaded() bool {
	return out.backlog > 0.05 && out.backlog*float64(len(out.latencies)) >= 5
}

// extrapolated also holds where requests waited for slots that the server may well have.
func (s *Server) extrapolated(out *outcome) bool {
	return out.beyond > 0.1*out.running || s.SlotsAtLeast && out.blocked[BySlots] > 0.05*out.busy
}

// timesOf takes the best outcome first.
func timesOf(outcomes []*outcome, of func(*outcome) []float64, missed float64) Times {
	margin := 1 + min(max(missed, leastError), 1)
	at := func(p float64) Range {
		value := quantile(of(outcomes[0]), p)
		r := Range{Value: value, Low: value, High: value}
		for _, o := range outcomes {
			// A percentile of few requests is itself a matter of chance.
			chance := 2 * math.Sqrt(p*(1-p)/float64(max(len(of(o)), 1)))
			r.Low = min(r.Low, quantile(of(o), max(p-chance, 0)))
			r.High = max(r.High, quantile(of(o), min(p+chance, 1)))
		}
		r.Low /= margin
		r.High *= margin
		return r
	}
	return Times{P50: at(0.5), P95: at(0.95)}
}
