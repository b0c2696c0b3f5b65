package report

import (
	"math"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

func eightSlots() *simulation.Server {
	return &simulation.Server{
		Upstream:       "default",
		Model:          "m",
		Runtime:        record.VLLM,
		Window:         32768,
		Slots:          8,
		Step:           20 * time.Millisecond,
		StepPerRequest: 2 * time.Millisecond,
		PrefillSpeed:   5000,
		Shows:          simulation.Visibility{BatchLimit: true, Concurrency: true, CachedTokens: true},
	}
}

// batchOf is so many workers that start at 02:00, and each send their requests one after another.
func batchOf(name string, workers, each int) *simulation.Client {
	return &simulation.Client{
		Name:      name,
		Stream:    true,
		MaxTokens: 8000,
		Turns:     each,
		Schedule: simulation.Schedule{
			During: simulation.Stretch{From: 2 * time.Hour, To: 3 * time.Hour},
			Every:  day,
			Burst:  workers,
		},
		Prompt: simulation.Length{Median: 600, Spread: 0.4},
		Say:    simulation.Length{Median: 200, Spread: 0.3},
	}
}

func reportOnRun(t *testing.T, run *simulation.Run) *Report {
	return must(Build(t.Context(), simulation.Record(at(0), run), Options{Span: span(0, day), Zone: time.UTC}))
}

// busyFor is the seconds from a run's first request to its last end, and the tokens that it made.
func busyFor(run *simulation.Run) (seconds, tokens float64) {
	for _, reply := range run.Replies {
		seconds = max(seconds, (reply.Ended - run.Replies[0].Arrived).Seconds())
		tokens += float64(reply.Tokens)
	}
	return seconds, tokens
}

func TestAServerThatTrafficFilledNeedsNoCalibration(t *testing.T) {
	run := eightSlots().Serve(1, day, batchOf("evals", 24, 20))
	seconds, tokens := busyFor(run)
	r := reportOnRun(t, run)
	check(t, r, `{"utilization.0.models.0.capability_source": "fitted", "utilization.0.estimated": true,
		"utilization.0.real_is_upper_bound": false}`)
	if got := r.Utilization[0].Models[0].TokS.V; math.Abs(got/(tokens/seconds)-1) > 0.05 {
		t.Errorf("its capability is %v tok/s, but when full it made %.0f", got, tokens/seconds)
	}
	check(t, reportOnRun(t, eightSlots().Serve(1, day, batchOf("evals", 5, 20))),
		`{"utilization.0.models.0.capability_source": "observed"}`)
}

func TestTheWhatIfLearnsFromOtherClientsTraffic(t *testing.T) {
	chat := batchOf("chat", 0, 0)
	chat.Schedule = simulation.Schedule{
		During:  simulation.Stretch{From: 10 * time.Hour, To: 11 * time.Hour},
		PerHour: 1500,
	}
	r := reportOnRun(t, eightSlots().Serve(1, day, batchOf("mailer", 1, 200), chat))
	truth, _ := busyFor(eightSlots().Serve(1, day, batchOf("mailer", 4, 50)))
	for _, w := range r.WhatIf {
		if w.Client != "mailer" {
			continue
		}
		if got := w.Levels[2]; got.Concurrency != 4 || math.Abs(got.Seconds.V/truth-1) > 0.1 {
			t.Errorf("it gives %+v, but four at once took %.0f s", got, truth)
		}
		return
	}
	t.Errorf("the mailer has no what-if: %+v", r.WhatIf)
}
