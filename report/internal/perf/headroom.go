package perf

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Targets are what the 95th percentiles must stay within. 0 means none.
type Targets struct{ FirstToken, Latency float64 }

// MaxScale is the most that is replayed.
const MaxScale = 100

// Headroom is the most traffic at which the busiest hour meets its targets.
type Headroom struct {
	Targets
	Scale Range
	// Bound is what stops it there, unless that is at MaxScale.
	Bound        Bound
	Extrapolated bool
}

// alone is the 95th percentiles of the jobs, if each had the server to itself.
func (f *Forecaster) alone(w *Workload) Targets {
	jobs := slices.DeleteFunc(slices.Clone(w.jobs), func(j Job) bool { return !j.Counts })
	firstToken := func(j *Job) float64 { return f.FirstToken(j.Prompt, Load{}) }
	latency := func(j *Job) float64 { return firstToken(j) + (j.Output-1)*f.decode(1, j.Context+j.Output/2) }
	return Targets{FirstToken: quantile(sorted(jobs, firstToken), 0.95), Latency: quantile(sorted(jobs, latency), 0.95)}
}

// defaultTargets let a first token come 2 s later than alone, and an answer take three times as long.
func defaultTargets(alone Targets) Targets {
	return Targets{FirstToken: math.Round(alone.FirstToken + 2), Latency: math.Ceil(3*alone.Latency + 2)}
}

// Headroom takes the default targets if it is given none.
func (f *Forecaster) Headroom(ctx context.Context, busiest *Workload, targets Targets) Headroom {
	alone := f.alone(busiest)
	if targets == (Targets{}) {
		targets = defaultTargets(alone)
	}
	h := Headroom{Targets: targets, Bound: ByTarget}
	if !targets.admit(alone) {
		return h
	}
	scale, met, missed := f.mostWithin(ctx, busiest, targets, 1, 2)
	h.Bound = missed.bound(&f.Model)
	h.Extrapolated = f.extrapolated(met)
	quick, slow := f.extremes(met.load())
	low, _, _ := slow.mostWithin(ctx, busiest, targets, scale, 1.2)
	high, _, _ := quick.mostWithin(ctx, busiest, targets, scale, 1.2)
	const margin = 1 + leastError
	h.Scale = Range{Value: scale, Low: min(low, scale) / margin, High: min(max(high, scale)*margin, MaxScale)}
	return h
}

func (t Targets) admit(p95 Targets) bool {
	return (t.FirstToken == 0 || p95.FirstToken <= t.FirstToken) && (t.Latency == 0 || p95.Latency <= t.Latency)
}

// mostWithin searches outward from a guess by a growing factor, and then between. It also returns the
// outcomes on either side.
func (s *Server) mostWithin(
	ctx context.Context, busiest *Workload, targets Targets, guess, factor float64,
) (scale float64, met, missed *outcome) {
	const least, precision = 0.01, 1.04
	low := 0.0
	high := math.Inf(1)
	for try := max(guess, least); high > low*precision && low < MaxScale && high > least; factor *= 1.3 {
		out := s.replayPeak(ctx, busiest, try)
		if targets.admit(out.p95()) && !out.overloaded() {
			low = try
			met = out
		} else {
			high = try
			missed = out
		}
		switch {
		case missed == nil:
			try = min(low*factor, MaxScale)
		case met == nil:
			try = max(high/factor, least)
		default:
			try = math.Sqrt(low * high)
		}
	}
	return low, cmp.Or(met, missed), cmp.Or(missed, met)
}
