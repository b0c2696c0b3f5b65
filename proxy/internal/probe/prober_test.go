package probe

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// A rig is a prober's sink and its transport, and panics in the latter on demand.
type rig struct {
	broken  atomic.Bool
	samples atomic.Int64
}

func (*rig) Traits([]record.Trait) {}

func (r *rig) ServerSample(record.ServerSample) { r.samples.Add(1) }

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.broken.Load() {
		panic("broken")
	}
	return http.DefaultTransport.RoundTrip(req)
}

func (r *rig) start(t *testing.T) *Prober {
	server := httptest.NewServer(proxytest.New(proxytest.Options{Runtime: record.VLLM}))
	t.Cleanup(server.Close)
	root, _ := url.Parse(server.URL)
	p := Start(Options{
		Client:   Client{Root: root, Transport: r},
		InFlight: func(string) (this, others bool) { return false, false },
		Sink:     r,
		Log:      slog.New(slog.DiscardHandler),
	}, time.Hour)
	t.Cleanup(p.Stop)
	return p
}

func TestAPanicCostsOneProbe(t *testing.T) {
	var r rig
	r.broken.Store(true)
	p := r.start(t)
	r.broken.Store(false)
	p.Await(t.Context())
	model, found := p.Server().Model("sim")
	if !found {
		t.Fatalf("after a panic it found %+v", p.Server())
	}

	r.broken.Store(true)
	if count := p.Tokenize(t.Context(), model, []byte("a b")); count.Known {
		t.Errorf("a panic counted %d tokens", count.V)
	}
	p.Stop() // its last reading panics
}

func TestAStoppedProberStillAnswers(t *testing.T) {
	var r rig
	p := r.start(t)
	p.Stop()
	p.Await(t.Context())
	p.Used("sim", "fingerprint")
	model, _ := p.Server().Model("sim")
	if count := p.Tokenize(t.Context(), model, []byte("a b")); !count.Is(2) {
		t.Errorf("counted %+v", count)
	}
	p.Stop()
	if n := r.samples.Load(); n != 1 {
		t.Errorf("%d samples, want only the first Stop's", n)
	}
}
