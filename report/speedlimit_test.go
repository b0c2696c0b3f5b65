package report

import (
	"maps"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// checkSpeedLimit takes paths within the first model's speed limit.
func checkSpeedLimit(t *testing.T, r *Report, want string) {
	t.Helper()
	for path, value := range gjson.Parse(want).Map() {
		check(t, r, `{"utilization.0.models.0.speed_limit.`+path+`":`+value.Raw+`}`)
	}
}

func TestIsThisSpeedNormal(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.trait(-day, record.TraitBandwidth, "1792")
		s.calibrate(-day, 26, 50)
	})
	for name, c := range map[string]struct {
		set  record.Traits
		want string
	}{
		"dense": {
			want: `{"verdict":"normal","measured_tok_s":26,"source":"calibrated","limit_tok_s":34.5,
				"share":0.754,"assumed_dense":true,"missing":[]}`,
		},
		"no size": {
			set:  record.Traits{"weights_gb": ""},
			want: `{"verdict":"unknown","limit_tok_s":null,"missing":["weights_gb"]}`,
		},
		"too fast": {
			set:  record.Traits{"weights_gb": "100"},
			want: `{"verdict":"above_limit","share":null}`,
		},
		"speculating": {
			set:  record.Traits{"weights_gb": "100", "speculative": "mtp"},
			want: `{"verdict":"speculative","limit_tok_s":17.9,"share":null}`,
		},
		"experts": {
			set:  record.Traits{"experts": "some"},
			want: `{"verdict":"unknown","missing":["active_share"]}`,
		},
		"a tenth active": {
			set:  record.Traits{"active_share": "0.1"},
			want: `{"verdict":"low","limit_tok_s":345,"assumed_dense":false}`,
		},
		"tensor parallel": {
			set:  record.Traits{"gpu": "2 × H100", "tensor_parallel": "2"},
			want: `{"limit_tok_s":68.9}`,
		},
		"split by layers": {
			set:  record.Traits{"gpu": "2 × H100", "runtime": "llama.cpp"},
			want: `{"limit_tok_s":34.5}`,
		},
		"split somehow": {
			set:  record.Traits{"gpu": "2x H100", "runtime": "vllm"},
			want: `{"missing":["tensor_parallel"]}`,
		},
		"partly on the CPU": {
			set:  record.Traits{"weights_on_cpu": "some"},
			want: `{"verdict":"unknown","limit_tok_s":null,"missing":[]}`,
		},
		"on the CPU, beside a GPU": {
			set:  record.Traits{"weights_on_cpu": "all"},
			want: `{"missing":["memory_bandwidth_gb_s"]}`,
		},
		"on the CPU, of a known speed": {
			set:  record.Traits{"gpu": "none", "memory_bandwidth_gb_s": "80", "weights_gb": "2"},
			want: `{"verdict":"normal","limit_tok_s":40}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := record.Traits{record.TraitWeights: "52"}
			maps.Copy(set, c.set)
			r := build(t, db, func(o *Options) {
				o.Upstreams = map[string]UpstreamOptions{"default": {Traits: map[string]record.Traits{"": set}}}
			})
			checkSpeedLimit(t, r, c.want)
		})
	}
}

func TestSpeedAloneIsOfRequestsThatRanAlone(t *testing.T) {
	// Each decodes for 10 s.
	streamed := func(_ int, r *record.Request) {
		r.Model = "Qwen3-30B-A3B"
		r.Stream = record.Some(true)
		r.TextChunks = n(201)
		r.LastTokenMS = record.Some(10_100.0)
		r.CompletionTokens = n(201)
		r.TTFTMS = record.Some(100.0)
		r.LatencyMS = record.Some(10_100.0)
	}
	lone := newDB(t, func(s *scene) { s.add(40, 0, time.Minute, streamed) })
	checkSpeedLimit(t, build(t, lone), `{"measured_tok_s":20,"source":"observed","experts":true,"active_share":null}`)
	busy := newDB(t, func(s *scene) { s.add(200, 0, time.Second, streamed) })
	checkSpeedLimit(t, build(t, busy), `{"measured_tok_s":null,"verdict":"unknown"}`)
	unstreamed := newDB(t, func(s *scene) {
		s.add(100, 0, time.Minute, func(i int, r *record.Request) {
			prompt := 100 + i%7*1000
			tokens := 100 + i%5*100
			r.PromptTokens = n(prompt)
			r.CompletionTokens = n(tokens)
			r.LatencyMS = record.Some(float64(prompt + 50*tokens))
		})
	})
	got := build(t, unstreamed).Utilization[0].Models[0].SpeedLimit
	if got.Source != "fitted" || got.MeasuredTokS.V < 19 || got.MeasuredTokS.V > 21 {
		t.Errorf("unstreamed at 20 tok/s: %+v", got)
	}
}

func TestAWobblingCacheAndNewKeysChangeNothing(t *testing.T) {
	restartedWith := func(kvTokens string) *Report {
		return build(t, newDB(t, func(s *scene) {
			s.up(0, week)
			s.trait(-2*day, record.TraitKVTokens, "100000")
			s.trait(-2*day, record.TraitWeights, "15.01")
			s.calibrate(-day, 26, 50)
			s.trait(day, record.TraitKVTokens, kvTokens)
			s.trait(day, record.TraitWeights, "15.02")
			s.trait(day, record.TraitTokenBudget, "2048")
			s.trait(day, record.TraitWeightsOnCPU, "none")
		}))
	}
	same := restartedWith("93120")
	if stale := same.Utilization[0].Models[0].Calibration.Stale; stale != "" || len(same.Changes) > 0 {
		t.Errorf("stale: %q, changes: %+v", stale, same.Changes)
	}
	check(t, same, `{"environment.0.values.kv_tokens":"93120"}`)
	halved := restartedWith("50000")
	check(t, halved, `{"environment_changes.#.key":["kv_tokens"],
		"utilization.0.models.0.calibration.stale":"kv_tokens changed from 100000 to 50000"}`)
	checkSpeedLimit(t, halved, `{"measured_tok_s":null}`)
}

func TestWeightsThatTheGPUNeverHeldAreOnTheCPU(t *testing.T) {
	for usedMiB, want := range map[int]string{
		23_000: `{"weights_on_cpu":"some","limit_tok_s":null}`,
		41_000: `{"weights_on_cpu":null,"limit_tok_s":25}`,
	} {
		checkSpeedLimit(t, build(t, newDB(t, func(s *scene) {
			s.up(0, time.Hour)
			s.trait(-day, record.TraitRuntime, "llama.cpp")
			s.trait(-day, record.TraitBandwidth, "1000")
			s.trait(-day, record.TraitWeights, "40")
			s.add(1, 0, 0, nil)
			s.GPUSample(&record.GPUSample{
				Upstream:  "default",
				GPU:       "a",
				Span:      span(0, time.Minute),
				PowerW:    record.Some(200.0),
				MemoryMiB: n(usedMiB),
			})
		})), want)
	}
}
