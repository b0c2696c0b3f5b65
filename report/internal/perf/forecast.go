package perf

import (
	"cmp"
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

// NewForecaster takes a server that lacks its model, and checks it against jobs that ran on it.
func NewForecaster(fit *Fit, server Server, happened *Workload) *Forecaster {
	const slack = 1.25
	server.Model = fit.Model
	server.seen = Load{Running: slack * fit.Seen.Running, Context: slack * fit.Seen.Context}
	if float64(server.Slots) <= server.seen.Running && server.Slots > 0 {
		// It has been seen full, so no more traffic takes it further.
		server.seen = Load{Running: float64(server.Slots), Context: math.Inf(1)}
	}
	f := &Forecaster{Server: server, fit: fit}
	f.check(happened)
	return f
}

func (f *Forecaster) check(happened *Workload) {
	counted := slices.DeleteFunc(slices.Clone(happened.jobs), func(j Job) bool { return !j.Counts })
	latencies := sorted(counted, func(j *Job) float64 { return j.Latency })
	firstTokens := sorted(counted, func(j *Job) float64 { return j.FirstToken })
	out := f.replay(happened.scaled(1))
	for _, p := range []float64{0.5, 0.95} {
		latency := quantile(latencies, p)
		f.latencyError = max(f.latencyError, math.Abs(quantile(out.latencies, p)/latency-1))
		// With some unseen, the two sets would not be of the same requests.
		if quantile(firstTokens, 0.02) > 0 {
			firstToken := quantile(firstTokens, p)
			missed := math.Abs(quantile(out.firstTokens, p) - firstToken)
			f.firstTokenError = max(f.firstTokenError, missed/firstToken)
			f.Error = max(f.Error, missed/max(firstToken, latency/2))
		}
	}
	f.Error = max(f.Error, f.latencyError)
}

// Resize changes the batch limit, unless that is 0, and the number of replicas.
func (f *Forecaster) Resize(slots, replicas int) {
	if slots > f.Slots && math.IsInf(f.seen.Context, 1) {
		f.seen.Context = f.fit.Seen.Context
	}
	f.Slots = cmp.Or(slots, f.Slots)
	f.Replicas = replicas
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

	// Steps grow only roughly in a line. Past what was seen they may grow a good deal slower or faster.
	seen := f.fit.Seen.Running
	context := f.fit.Usual.Context / f.fit.Usual.Running
	perRequest := func(m *Model) float64 { return m.Costs[PerRequest] + m.Costs[PerContextToken]*context }
	quick.knee = seen
	quick.bend = -0.4 * perRequest(&quick.Model)
	slow.knee = seen
	slow.bend = max(0.4*perRequest(&slow.Model), 0.1*slow.decode(seen, seen*context)/max(seen, 16))
	return quick, slow
}

// leastError is what even a replay that matched its own period is taken to miss by.
const leastError = 0.04

// Scenario replays a period at a scale. busiest is its busiest hour.
func (f *Forecaster) Scenario(period, busiest *Workload, scale float64) Scenario {
	jobs := period.densest(int(maxReplayed / max(scale, 1))).scaled(scale)
	best := f.replay(jobs)
	quick, slow := f.extremes(best.load())
	outcomes := []*outcome{best, quick.replay(jobs), slow.replay(jobs)}
	peak := f.replayPeak(&f.Server, busiest, scale)
	return Scenario{
		Scale:        scale,
		Latency:      timesOf(outcomes, func(o *outcome) []float64 { return o.latencies }, f.latencyError),
		FirstToken:   timesOf(outcomes, func(o *outcome) []float64 { return o.firstTokens }, f.firstTokenError),
		Overloaded:   peak.overloaded(),
		Extrapolated: best.extrapolated() || peak.extrapolated(),
	}
}

// These bound the jobs in one replay of a period, and of its busiest hour.
const (
	maxReplayed     = 500_000
	maxPeakReplayed = 20_000
)

func (f *Forecaster) replayPeak(s *Server, busiest *Workload, scale float64) *outcome {
	return s.replay(busiest.densest(int(maxPeakReplayed / max(scale, 1))).scaled(scale))
}

func (out *outcome) overloaded() bool {
	return out.backlog > 0.05 && out.backlog*float64(len(out.latencies)) >= 5
}

func (out *outcome) extrapolated() bool { return out.beyond > 0.1*out.running }

// timesOf takes the best outcome first.
func timesOf(outcomes []*outcome, of func(*outcome) []float64, missed float64) Times {
	margin := 1 + min(max(missed, leastError), 1)
	at := func(p float64) Range {
		value := quantile(of(outcomes[0]), p)
		r := Range{Value: value, Low: value, High: value}
		for _, o := range outcomes[1:] {
			r.Low = min(r.Low, quantile(of(o), p))
			r.High = max(r.High, quantile(of(o), p))
		}
		r.Low /= margin
		r.High *= margin
		return r
	}
	return Times{P50: at(0.5), P95: at(0.95)}
}
