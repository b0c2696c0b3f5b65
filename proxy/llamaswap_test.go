package proxy

import (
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

// A narrowSwap is a llama-swap that lets in one request at a time, and holds the
// first probe until it is let go.
type narrowSwap struct {
	model             http.Handler
	place             sync.Mutex
	holding, released chan struct{}
	hold, release     sync.Once
	refused           atomic.Int64
}

func (s *narrowSwap) letGo() { s.release.Do(func() { close(s.released) }) }

func (s *narrowSwap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/v1/models":
		io.WriteString(w, `{"data":[{"id":"sim","owned_by":"llama-swap"}]}`)
		return
	case "/running":
		io.WriteString(w, `{"running":[{"model":"sim","state":"ready"}]}`)
		return
	}
	if !s.place.TryLock() {
		s.refused.Add(1)
		io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	defer s.place.Unlock()
	path, isProbe := strings.CutPrefix(r.URL.Path, "/upstream/sim")
	if isProbe {
		s.hold.Do(func() {
			close(s.holding)
			<-s.released
		})
	}
	r.URL.Path = path
	s.model.ServeHTTP(w, r)
}

func newNarrowSwap(model http.Handler) *narrowSwap {
	return &narrowSwap{model: model, holding: make(chan struct{}), released: make(chan struct{})}
}

func TestAProbeCostsNoClientItsPlace(t *testing.T) {
	for name, padding := range map[string]int{"small": 0, "too large to keep": maxSpare} {
		t.Run(name, func(t *testing.T) {
			sim := proxytest.New(proxytest.Options{Runtime: record.LlamaCpp})
			swap := newNarrowSwap(sim)
			r := newRig(t, swap)
			defer swap.letGo()
			r.prober.Await(t.Context())
			r.prober.Used("sim", "")
			receive(t, swap.holding)

			statuses := make(chan int, 1)
			go func() {
				resp, err := r.send(chatPath, script("say 3", "")+strings.Repeat(" ", padding))
				if err != nil {
					close(statuses)
					return
				}
				resp.Body.Close()
				statuses <- resp.StatusCode
			}()
			eventually(t, "the request meets the probe", func() bool {
				return swap.refused.Load() > 0 || padding > 0 && r.InFlight() > 0
			})
			swap.letGo()
			if status := receive(t, statuses); status != http.StatusOK || sim.Stats().Requests != 1 {
				t.Errorf("status %d, after %d generations", status, sim.Stats().Requests)
			}
			if padding > 0 && swap.refused.Load() > 0 {
				t.Error("a request that cannot be sent twice did not wait")
			}
		})
	}
}

func TestARefusalThatNoProbeCausedIsPassedOn(t *testing.T) {
	swap := newNarrowSwap(nil)
	swap.place.Lock()
	inBubble(t, swap, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		status, _ := r.post(chatPath, script("say 3", ""))
		if status != http.StatusTooManyRequests || swap.refused.Load() != 1 {
			t.Errorf("status %d, after %d tries", status, swap.refused.Load())
		}
	})
}

func TestAPassingErrorDoesNotStopTheMetrics(t *testing.T) {
	for _, status := range []int{400, 429, 500, 502, 503} {
		sim := proxytest.New(proxytest.Options{Runtime: record.VLLM})
		upstream := newReplaceable(sim)
		inBubble(t, upstream, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
			upstream.become(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
			time.Sleep(25 * time.Second)
			r.hasTraits(map[string]string{"runtime": "vllm"})
			upstream.become(sim)
			r.post(chatPath, script("say 50", ""))
			time.Sleep(15 * time.Second)
			if n := r.sink.generated(); n != 50 {
				t.Errorf("after status %d the samples hold %d tokens", status, n)
			}
		})
	}
}

func TestAnEchoedNameIsRecordedAsTheLoadedModel(t *testing.T) {
	sim := proxytest.New(proxytest.Options{Runtime: record.SGLang, Model: "loaded"})
	r := newRig(t, overriding(sim, map[string]func() string{chatPath: func() string {
		return `{"model":"sim","choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`
	}}))
	r.post(chatPath, script("", ""))
	check(t, r.record(), `{"model":"sim","served_model":"loaded"}`)
}
