package scenario

import (
	"math"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// drawServer ranges from llama.cpp on a CPU, at 4 tok/s, to vLLM on an H100, at 250.
func drawServer(d dice) *simulation.Server {
	s := &simulation.Server{
		Upstream: record.DefaultUpstream,
		Model:    "m",
		Runtime:  oneOf(d, record.VLLM, record.VLLM, record.SGLang, record.LlamaCpp, record.Ollama),
		Window:   oneOf[int64](d, 32768, 131072, 262144),
		Noise:    d.between(0.01, 0.15),
		Shows: simulation.Visibility{
			BatchLimit:         d.chance(0.5),
			Concurrency:        d.chance(0.8),
			CachedTokens:       d.chance(0.5),
			Samples:            d.chance(0.5),
			SamplesWhileFrozen: d.chance(0.5),
		},
	}
	// prefill is how many prompt tokens are read in the time that one is generated.
	prefill := d.between(40, 300)
	if local(s) {
		s.Slots = oneOf(d, 1, 1, 2, 4, 4, 8, 16)
		s.Step = d.duration(6*time.Millisecond, 60*time.Millisecond)
		s.StepPerRequest = scaled(s.Step, d.between(0.05, 0.3))
		s.PrefillChunk = 2048
		s.Shows.Timings = d.chance(0.7)
		prefill = d.between(15, 80)
		if d.chance(0.3) {
			s.Step = d.duration(60*time.Millisecond, 250*time.Millisecond)
			prefill = d.between(4, 12)
		}
	} else {
		s.Slots = oneOf(d, 4, 8, 16, 32, 64, 128, 256, 256)
		s.Step = d.duration(4*time.Millisecond, 40*time.Millisecond)
		s.StepPerRequest = scaled(s.Step, d.between(0.003, 0.06))
		s.PrefillChunk = oneOf[int64](d, 2048, 8192)
		s.KVTokens = s.Window * d.count(1, 12)
	}
	s.StepPerContext = scaled(s.Step, d.between(0.001, 0.01))
	s.PrefillSpeed = prefill / s.Step.Seconds()
	if s.Runtime == record.Ollama {
		s.Shows.Samples = false
		s.Shows.CachedTokens = false
		// Its own API gives all its timings, and its copy of OpenAI's gives none.
		s.Shows.LoadTime = s.Shows.Timings
	}
	return s
}

// local reports whether the runtime is one for a few slots, which loads models on demand.
func local(s *simulation.Server) bool {
	return s.Runtime == record.LlamaCpp || s.Runtime == record.Ollama
}

// drawUpkeep adds what happens to a well-run server: short restarts, and a model that is
// unloaded over night.
func drawUpkeep(d dice, s *simulation.Server) {
	for range oneOf(d, 0, 0, 1, 3) {
		from := d.moment(0, Fortnight)
		to := from + d.duration(10*time.Second, 3*time.Minute)
		s.Outages = append(s.Outages, simulation.Stretch{From: from, To: to})
	}
	if local(s) && d.chance(0.6) {
		s.KeepAlive = d.duration(3*time.Hour, 10*time.Hour)
		s.LoadTime = d.duration(3*time.Second, 3*time.Minute)
		// llama.cpp shows it only behind llama-swap.
		if s.Runtime == record.LlamaCpp {
			s.Shows.LoadTime = d.chance(0.5)
		}
	}
}

func scaled(d time.Duration, factor float64) time.Duration {
	return time.Duration(math.Round(float64(d) * factor))
}
