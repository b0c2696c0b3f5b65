package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// A replaceable is an upstream that can be restarted as another, and counts calls.
type replaceable struct {
	mu      sync.Mutex
	handler http.Handler
	calls   map[string]int
}

func newReplaceable(h http.Handler) *replaceable {
	return &replaceable{handler: h, calls: map[string]int{}}
}

func (u *replaceable) become(h http.Handler) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.handler = h
}

func (u *replaceable) count(part string) (n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for path, calls := range u.calls {
		if strings.Contains(path, part) {
			n += calls
		}
	}
	return n
}

func (u *replaceable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	u.mu.Lock()
	u.calls[r.URL.Path]++
	h := u.handler
	u.mu.Unlock()
	h.ServeHTTP(w, r)
}

// overriding serves some paths itself.
func overriding(rest http.Handler, pages map[string]func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if page := pages[r.URL.Path]; page != nil {
			io.WriteString(w, page())
		} else {
			rest.ServeHTTP(w, r)
		}
	}
}

func (r *rig) hasTraits(want map[string]string) {
	r.t.Helper()
	for key, value := range want {
		if got := r.sink.trait(key); got != value {
			r.t.Errorf("%s = %q, want %q", key, got, value)
		}
	}
}

func (s *memorySink) generated() (n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sample := range s.samples {
		n += sample.Generated.V
	}
	return n
}

func TestEachServerIsRecognised(t *testing.T) {
	for runtime, want := range map[record.Runtime][2]string{
		record.VLLM:     {"FP8", ""},
		record.SGLang:   {"fp8", "4"},
		record.LlamaCpp: {"Q4_K_M", "4"},
		record.Ollama:   {"Q4_K_M", ""},
	} {
		sim := proxytest.New(proxytest.Options{
			Runtime: runtime,
			Version: "9.9",
			Context: 4096,
			Slots:   4,
			Key:     "CANARY",
		})
		r := newRig(t, sim, func(o *Options) { o.Key = "CANARY" })
		if status, _ := r.post(chatPath, script("", "")); status != http.StatusUnauthorized {
			t.Errorf("the upstream's key went into a client's request: status %d", status)
		}
		r.post(chatPath, script("", ""), "Authorization", "Bearer CANARY")
		r.record()
		r.record()
		r.hasTraits(map[string]string{"runtime": string(runtime), "version": "9.9", "sim context_length": "4096",
			"sim quantisation": want[0], "sim batch_limit": want[1]})
		r.stopNow()
		kept := fmt.Sprint(r.sink.traits)
		if strings.Contains(kept, "CANARY") || strings.Contains(kept, "/models") || sim.Stats().Requests != 1 {
			t.Errorf("kept %s after %+v", kept, sim.Stats())
		}
	}
}

func TestAProbeNeverBorrowsAClientsKey(t *testing.T) {
	r := newRig(t, proxytest.New(proxytest.Options{Runtime: record.VLLM, Key: "k"}))
	r.post(chatPath, script("think 5", streamed), "Authorization", "Bearer k")
	check(t, r.record(), `{"runtime":null,"outcome":"ok","usage_injected":false,"reasoning_source":"estimated"}`)
	if server, _ := r.Describe(); !strings.Contains(server, "TACHO_UPSTREAM_KEY") {
		t.Error(server)
	}
}

func TestAReplyNeverDecidesWhatTheServerIs(t *testing.T) {
	r := newRig(t, replying(`data: {"system_fingerprint":"fp_ollama","owned_by":"vllm"}`+"\n\n"+finish("stop")+done,
		"Server", "llama.cpp"))
	for range 2 {
		r.post(chatPath, script("", streamed))
		check(t, r.record(), `{"runtime":null,"usage_injected":false,"fingerprint":"fp_ollama"}`)
	}
}

func TestAServerThatIsDownAtFirstAndThenRestarts(t *testing.T) {
	upstream := newReplaceable(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	inBubble(t, upstream, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		for i, model := range []string{"first", "second"} {
			upstream.become(proxytest.New(proxytest.Options{Runtime: record.VLLM, Model: model}))
			time.Sleep(time.Duration(2+i*20) * time.Second)
			r.hasTraits(map[string]string{"runtime": "vllm", "model": model})
			r.post(chatPath, script("say 50", streamed))
			check(t, r.record(), `{"usage_injected":true}`)
			time.Sleep(15 * time.Second)
		}
		if n := r.sink.generated(); n != 100 {
			t.Errorf("across a counter reset the samples hold %d tokens, want 100", n)
		}
		before := len(r.sink.samples)
		time.Sleep(time.Hour)
		r.stopNow()
		if len(r.sink.samples)-before > 8 {
			t.Errorf("an idle hour took %d samples", len(r.sink.samples)-before)
		}
	})
}

func TestRenamedAndRepeatedSeries(t *testing.T) {
	for _, page := range []string{
		"vllm:num_requests_waiting{engine=\"0\"} 1\nvllm:num_requests_waiting{engine=\"1\"} 2\n" +
			"vllm:gpu_cache_usage_perc 0.5\nvllm:generation_tokens_total %d\n",
		"vllm_num_requests_waiting 3\nvllm_gpu_cache_usage_perc 0.1\nvllm_kv_cache_usage_perc 0.5\n" +
			"vllm_generation_tokens_total %d\nvllm_num_preemptions_total NaN\n",
		"sglang:num_queue_reqs{tp_rank=\"0\"} 3\nsglang:num_queue_reqs{tp_rank=\"1\"} 3\nsglang:token_usage 0.5\n" +
			"sglang:generation_tokens_total %d\n",
	} {
		var total atomic.Int64
		r := newRig(t, overriding(proxytest.New(proxytest.Options{Runtime: record.VLLM}),
			map[string]func() string{"/metrics": func() string { return fmt.Sprintf(page, 1000+total.Add(7)) }}))
		eventually(t, "a first reading", func() bool { return total.Load() > 0 && r.sink.trait("runtime") != "" })
		r.prober.Await(t.Context())
		r.stopNow()
		if s := r.sink.samples[0]; !s.Waiting.Is(3) || !s.KVUse.Is(0.5) || !s.Generated.Is(7) || s.Preempted.Known {
			t.Errorf("%s: %+v", page, s)
		}
	}
}

func TestProbesKeepNoModelLoaded(t *testing.T) {
	llama := proxytest.New(proxytest.Options{Runtime: record.LlamaCpp, Model: "file.gguf", Context: 4096})
	var loaded atomic.Bool
	swap := overriding(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		loaded.Store(true)
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/upstream/sim")
		llama.ServeHTTP(w, r)
	}), map[string]func() string{
		"/v1/models": func() string {
			return `{"data":[{"id":"other","owned_by":"llama-swap"},{"id":"sim","owned_by":"llama-swap"}]}`
		},
		"/running": func() string {
			if !loaded.Load() {
				return `{"running":[]}`
			}
			return `{"running":[{"model":"sim","state":"ready"}]}`
		},
	})
	for waking, handler := range map[string]http.Handler{"/metrics": llama, "/upstream/": swap} {
		upstream := newReplaceable(handler)
		inBubble(t, upstream, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
			time.Sleep(time.Hour)
			if loaded.Load() && waking == "/upstream/" || upstream.count(waking) > 1 {
				t.Errorf("without traffic: %d calls of %s", upstream.count(waking), waking)
			}
			for range 2 {
				r.post(chatPath, script("say 9", ""))
				time.Sleep(15 * time.Second)
			}
			r.record()
			check(t, r.record(), `{"runtime":"llama.cpp","context_window":4096}`)
			filedUnder := map[string]string{"/metrics": "file.gguf", "/upstream/": "sim"}[waking]
			r.hasTraits(map[string]string{filedUnder + " quantisation": "Q4_K_M"})
			before := upstream.count(waking)
			time.Sleep(time.Hour)
			if upstream.count(waking) != before || upstream.count("other") > 0 || r.sink.generated() < 9 {
				t.Errorf("after traffic: %d more calls, %d tokens sampled", upstream.count(waking)-before,
					r.sink.generated())
			}
		})
	}
}

func TestLlamaCppIsSampledThroughoutALongRequest(t *testing.T) {
	upstream := newReplaceable(proxytest.New(proxytest.Options{Runtime: record.LlamaCpp, TokenTime: time.Second}))
	inBubble(t, upstream, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		r.post(chatPath, script("say 100", ""))
		if upstream.count("/metrics") < 10 {
			t.Errorf("%d readings in 100 s", upstream.count("/metrics"))
		}
	})
}

func TestAConfiguredWindowExplainsACut(t *testing.T) {
	r := newRig(t, proxytest.New(proxytest.Options{Context: 50}), func(o *Options) {
		o.ContextLength = map[string]int64{"": 999, "sim": 50}
	})
	r.post(chatPath, script("say 99", ""))
	check(t, r.record(), `{"truncated_by":"context","context_window":50}`)
}

func TestAHungTokenizerDelaysNoRequestAndLosesNoRecord(t *testing.T) {
	sim := proxytest.New(proxytest.Options{Runtime: record.VLLM})
	inBubble(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tokenize" {
			sim.ServeHTTP(w, r)
			return
		}
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}), 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		start := time.Now()
		for range maxWaiting + 20 {
			r.post(chatPath, script("think 30 say 10", streamed))
		}
		if time.Since(start) > 0 {
			t.Errorf("the requests waited %v", time.Since(start))
		}
		for range maxWaiting + 20 {
			check(t, r.record(), `{"reasoning_source":"estimated","reasoning_tokens":30}`)
		}
		if time.Since(start) > finishWithin || r.held() != 0 {
			t.Errorf("the records took %v, or text is still held", time.Since(start))
		}
	})
}
