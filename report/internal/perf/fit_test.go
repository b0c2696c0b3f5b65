package perf

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func trueModel() Model {
	costs := Costs{PerStep: 0.01, PerRequest: 2e-4, PerContextToken: 1e-7, PerPromptToken: 5e-5, Overhead: 0.02}
	return Model{Costs: costs, Budget: 2048}
}

// observedOn draws requests of many shapes, at up to 30 at once, with 2% of noise.
func observedOn(m Model, count int) []Observation {
	random := rand.New(rand.NewPCG(1, 0))
	all := make([]Observation, count)
	for i := range all {
		o := &all[i]
		o.At = int64(i)
		o.Prompt = 4000 * random.Float64()
		o.Running = 1 + 29*random.Float64()
		o.Context = o.Running * (200 + 4000*random.Float64())
		o.Reading = 4000 * random.Float64()
		o.Beside = o.Running - 1
		o.Tokens = 200
		o.Seconds = o.Tokens * m.PerToken(o.Load) * math.Exp(0.02*random.NormFloat64())
		o.FirstToken = m.FirstToken(o.Prompt, o.beside()) * math.Exp(0.02*random.NormFloat64())
	}
	return all
}

func TestAFitFindsTheCosts(t *testing.T) {
	for name, spoil := range map[string]func(i int, o *Observation){
		"clean": func(int, *Observation) {},
		"with a fifth of the counts wrong": func(i int, o *Observation) {
			if i%5 == 0 {
				o.Tokens /= float64(2 + i%50)
			}
		},
		"with a slow start, in which requests pile up": func(i int, o *Observation) {
			if i < 40 {
				o.Running += 30
				o.Seconds *= 3
			}
		},
	} {
		observations := observedOn(trueModel(), 600)
		for i := range observations {
			spoil(i, &observations[i])
		}
		fit := NewFit(observations, Model{Budget: 2048})
		for term, want := range trueModel().Costs {
			if want > 0 && !within(fit.Costs[term], want, 0.1) {
				t.Errorf("%s: %v costs %v, want %v", name, Term(term), fit.Costs[term], want)
			}
		}
		if !within(fit.Seen.Running, 30, 0.05) || slices.Contains(fit.Inseparable, PerRequest) {
			t.Errorf("%s: it has seen %v, and cannot separate %v", name, fit.Seen.Running, fit.Inseparable)
		}
	}
}

func TestPromptsOfOneSizeLeaveTermsInseparable(t *testing.T) {
	truth := trueModel()
	observations := observedOn(truth, 300)
	for i := range observations {
		o := &observations[i]
		noise := o.Seconds / truth.PerToken(o.Load)
		o.Context = 1000 * o.Running
		o.FirstToken = 0
		o.Seconds = noise * truth.PerToken(o.Load)
	}
	fit := NewFit(observations, Model{Budget: 2048})
	if !slices.Contains(fit.Inseparable, PerRequest) && !slices.Contains(fit.Inseparable, PerContextToken) {
		t.Errorf("only %v are inseparable", fit.Inseparable)
	}
	if got, want := fit.decode(60, 60_000), truth.decode(60, 60_000); !within(got, want, 0.03) {
		t.Errorf("a step of 60 such takes %v, want %v", got, want)
	}
}

func TestOneSlowFirstTokenSetsNoOverhead(t *testing.T) {
	observations := observedOn(trueModel(), 100)
	for i := range observations {
		observations[i].FirstToken = 0
	}
	observations[0].FirstToken = 5
	if overhead := NewFit(observations, Model{Budget: 2048}).Costs[Overhead]; overhead != 0 {
		t.Errorf("the overhead is %v", overhead)
	}
}

func TestTheLineBendsAsTheBusierRequestsDo(t *testing.T) {
	for _, seconds := range []float64{-2e-4, 0, 2e-4} {
		truth := trueModel()
		truth.shown = bend{knee: 15, seconds: seconds}
		fit := NewFit(observedOn(truth, 1000), Model{Budget: 2048})
		bent := fit.Model
		bent.shown = fit.busier
		if got, want := bent.decode(60, 120_000), truth.decode(60, 120_000); !within(got, want, 0.05) {
			t.Errorf("bent by %v, a step of 60 takes %v, want %v", seconds, got, want)
		}
	}
}

func TestTooFewGiveNoFit(t *testing.T) {
	if NewFit(observedOn(trueModel(), MinObservations-1), Model{Budget: 2048}) != nil {
		t.Error("there is a fit")
	}
}

func TestDegenerateDataGivesFiniteForecasts(t *testing.T) {
	alone := Load{Running: 1}
	for name, each := range map[string]func(i float64) Observation{
		"all alike": func(float64) Observation { return Observation{Tokens: 100, Seconds: 1, Load: alone} },
		"all alike and unstreamed": func(float64) Observation {
			return Observation{Tokens: 100, Seconds: 1, Whole: true, Prompt: 10, Load: alone}
		},
		"as long whatever the tokens": func(i float64) Observation {
			return Observation{Tokens: 8 + 100*i, Seconds: 1, Whole: true, Load: alone}
		},
		"quicker under load": func(i float64) Observation {
			return Observation{Tokens: 100, Seconds: 100 / (1 + i), Load: Load{Running: 1 + i}}
		},
		"absurd": func(i float64) Observation {
			load := Load{Running: 1 + i, Context: 1e12 * i, Reading: 1e15}
			return Observation{Tokens: 1e9, Seconds: 1e-6, Prompt: 1e9, FirstToken: 1e5, Load: load}
		},
	} {
		observations := make([]Observation, 150)
		for i := range observations {
			observations[i] = each(float64(i))
		}
		w := NewWorkload(poissonJobs(1, 30, 1))
		f := NewForecaster(t.Context(), NewFit(observations, Model{Budget: 2048}), w, Server{})
		s := f.Scenario(t.Context(), w, w, 3)
		for _, r := range []Range{s.Latency.P50, s.FirstToken.P95, f.Headroom(t.Context(), w, Targets{}).Scale} {
			sound := 0 <= r.Low && r.Low <= r.Value && r.Value <= r.High && !math.IsInf(r.High+f.Error, 0)
			if !sound || math.IsNaN(f.Error) {
				t.Errorf("%s: %+v, with an error of %v", name, r, f.Error)
			}
		}
	}
}
