package demo

import (
	"fmt"
	"net/http"
	"time"

	"tacho/internal/simulation"
	"tacho/proxy/proxytest"
	"tacho/store"
	"tacho/store/record"
)

// Model is the name of the simulated model.
const Model = "simulated-27b"

const (
	window       = 262144
	slots        = 16
	prefillSpeed = 5200
	idleW        = 12.5
	busyW        = 42.0
)

// pastServer is the simulated server during the two weeks. It is restarted once, to turn on speculation.
func pastServer() *simulation.Server {
	return &simulation.Server{
		Upstream:       record.DefaultUpstream,
		Model:          Model,
		Runtime:        record.SGLang,
		Window:         window,
		Slots:          slots,
		Step:           38 * time.Millisecond,
		StepPerRequest: 450 * time.Microsecond,
		PrefillSpeed:   prefillSpeed,
		PrefillChunk:   8192,
		Noise:          0.02,
		SpeedChanges:   []simulation.SpeedChange{{At: speculated, Factor: 124.0 / 26}},
		LoadTime:       41 * time.Second,
		KeepAlive:      length,
		Freezes:        []simulation.Stretch{frozen()},
		Outages:        []simulation.Stretch{{From: speculated - 10*time.Second, To: speculated}},
		Shows: simulation.Visibility{
			Concurrency:        true,
			CachedTokens:       true,
			LoadTime:           true,
			Samples:            true,
			SamplesWhileFrozen: true,
		},
	}
}

func frozen() simulation.Stretch {
	const from = 10*day + 11*time.Hour
	return simulation.Stretch{From: from, To: from + 9*time.Minute}
}

// Server returns the simulated server as it is after the two weeks. It also
// stands in for a dcgm-exporter, at /gpu.
func Server() http.Handler {
	server := proxytest.New(proxytest.Options{
		Runtime:        record.SGLang,
		Model:          Model,
		Version:        "0.5.9",
		Context:        window,
		Slots:          slots,
		TokenTime:      time.Second / 124,
		Slowdown:       0.02,
		PrefillTime:    time.Second / prefillSpeed,
		TokensPerChunk: 4,
	})
	mux := http.NewServeMux()
	mux.Handle("/", server)
	mux.HandleFunc("/gpu", func(w http.ResponseWriter, _ *http.Request) {
		busy := float64(min(server.Stats().Running, 1))
		const labels = `gpu="0",UUID="GPU-simulated",modelName="Simulated GPU",DCGM_FI_DRIVER_VERSION="580.95"`
		readings := map[string]float64{
			"GPU_UTIL":         96 * busy,
			"POWER_USAGE":      idleW + (busyW-idleW)*busy,
			"POWER_MGMT_LIMIT": 140,
		}
		for field, value := range readings {
			fmt.Fprintf(w, "DCGM_FI_DEV_%s{%s} %g\n", field, labels, value)
		}
	})
	return mux
}

// sampleGPU adds what the GPU would have shown.
func (w *weeks) sampleGPU(l *store.Loader, watched simulation.Stretch) {
	const step = time.Minute
	busy := make([]bool, length/time.Second+1)
	for _, r := range w.run.Replies {
		for at := r.Admitted; r.Admitted > 0 && at < r.Ended+time.Second/2; at += time.Second {
			busy[min(at, length)/time.Second] = !frozen().Contains(at)
		}
	}
	for at := watched.From; at < watched.To; at += step {
		var share float64
		for _, b := range busy[at/time.Second : (at+step)/time.Second] {
			if b {
				share += 1 / step.Seconds()
			}
		}
		l.GPUSample(&record.GPUSample{
			Upstream:     record.DefaultUpstream,
			GPU:          "GPU-simulated",
			Span:         simulation.Stretch{From: at, To: at + step}.Span(w.start),
			UtilPercent:  record.Some(96 * share),
			PowerW:       record.Some(idleW + (busyW-idleW)*share),
			TemperatureC: record.Some(41 + int64(22*share)),
		})
	}
}

// thinned joins up to five minutes of samples in which tokens came and nothing waited, which
// makes the demo quicker to start.
func thinned(samples []*record.ServerSample) (few []*record.ServerSample) {
	uneventful := func(s *record.ServerSample) bool { return s.Waiting.V == 0 && s.Generated.V > 0 }
	for _, s := range samples {
		if len(few) == 0 {
			few = append(few, s)
			continue
		}
		last := few[len(few)-1]
		if !uneventful(last) || !uneventful(s) || s.To.Sub(last.From) > 5*time.Minute || !last.To.Equal(s.From) {
			few = append(few, s)
			continue
		}
		last.To = s.To
		last.Running = s.Running
		last.Generated.V += s.Generated.V
		last.Prompt.V += s.Prompt.V
		last.PromptCached.V += s.PromptCached.V
	}
	return few
}

func (w *weeks) describe(l *store.Loader) {
	set := func(at time.Duration, model string, t record.Traits) {
		l.Traits(t.List(w.start.Add(at), record.DefaultUpstream, model, record.Probed))
	}
	set(-day, "", record.Traits{
		record.TraitGPU:        "Simulated GPU",
		record.TraitPowerLimit: "140",
		record.TraitDriver:     "580.95",
		record.TraitCUDA:       "13.0",
		record.TraitBandwidth:  "896",
		record.TraitCPU:        "Simulated CPU, 20 threads",
		record.TraitRAM:        "128 GiB",
		record.TraitOS:         "ubuntu 24.04",
		record.TraitRuntime:    string(record.SGLang),
		record.TraitVersion:    "0.5.9",
		record.TraitModel:      Model,
	})
	set(-day, Model, record.Traits{
		record.TraitQuantisation:   "fp8",
		record.TraitContext:        fmt.Sprint(window),
		record.TraitBatchLimit:     fmt.Sprint(slots),
		record.TraitSpeculative:    "none",
		record.TraitTensorParallel: "1",
		record.TraitWeights:        "27",
	})
	set(speculated, Model, record.Traits{record.TraitSpeculative: "EAGLE"})

	c := &record.Calibration{
		ID:           "simulated",
		Upstream:     record.DefaultUpstream,
		Model:        Model,
		InputTokens:  1024,
		OutputTokens: 512,
		Span:         record.Span{From: w.start.Add(-time.Hour), To: w.start.Add(-40 * time.Minute)},
	}
	for i, total := range []float64{25.7, 50.2, 97.1, 183, 331, 339} {
		n := float64(int(1) << i)
		c.Levels = append(c.Levels, record.Level{
			Concurrency:  1 << i,
			Runs:         3,
			TotalTokS:    total,
			MinTotalTokS: total * 0.99,
			MaxTotalTokS: total * 1.01,
			RequestTokS:  total / n,
			DecodeTokS:   record.Some(1.012 * total / n),
			FirstTokenMS: record.Some(1024 * (n + 1) / 2 / prefillSpeed * 1000),
			PrefillTokS:  record.Some[float64](prefillSpeed),
			PowerW:       record.Some(busyW + total/6 - 4.3),
			InputTokens:  1024,
			OutputTokens: 512,
		})
	}
	l.Calibration(c)

	l.Note(&record.Note{
		At:   w.start.Add(8 * day),
		Text: "All of this is simulated by tacho demo. 26 tok/s looks too low: think tokens are probably not counted.",
	})
	l.Note(&record.Note{
		At:       w.start.Add(12 * day),
		Text:     "They were counted: total and answer-only speed differ. Trying speculative decoding next.",
		Corrects: record.Some[int64](1),
	})
}
