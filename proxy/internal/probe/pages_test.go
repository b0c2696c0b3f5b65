package probe

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"tacho/store/record"
)

// pages are a server's, by path. Any other path gets the status of closed, or 404.
type pages struct {
	mu     sync.Mutex
	text   map[string]string
	closed int
}

func (p *pages) set(path, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text[path] = text
}

func (p *pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text, found := p.text[r.URL.Path]
	switch {
	case found:
		io.WriteString(w, text)
	case p.closed != 0:
		w.WriteHeader(p.closed)
	default:
		http.NotFound(w, r)
	}
}

func serving(t *testing.T, h http.Handler) Client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	root, _ := url.Parse(server.URL)
	return Client{Root: root, Transport: server.Client().Transport}
}

func identifyPages(t *testing.T, text map[string]string) *Server {
	return Identify(t.Context(), serving(t, &pages{text: text}), "")
}

// findings keep what a prober finds.
type findings struct {
	mu      sync.Mutex
	traits  []record.Trait
	samples []record.ServerSample
}

func (f *findings) Traits(traits []record.Trait) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.traits = append(f.traits, traits...)
}

func (f *findings) ServerSample(s record.ServerSample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.samples = append(f.samples, s)
}

// history lists the values that a trait took, as the store would keep them.
func (f *findings) history(model string, key record.TraitKey) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var values []string
	last := ""
	for _, t := range f.traits {
		if t.Model == model && t.Key == key && t.Value != last {
			values = append(values, t.Value)
			last = t.Value
		}
	}
	return strings.Join(values, ",")
}

func startProber(t *testing.T, c Client) (*Prober, *findings) {
	f := &findings{}
	p := Start(Options{
		Client:   c,
		InFlight: func(string) (this, others bool) { return false, false },
		Sink:     f,
		Log:      slog.New(slog.DiscardHandler),
	}, time.Hour)
	t.Cleanup(p.Stop)
	return p, f
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never seen: " + what)
		}
	}
}

func TestCallsKeepTheSpellingOfTheRoot(t *testing.T) {
	asked := make(chan string, 1)
	c := serving(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	c.Root, _ = c.Root.Parse("/models/org%2Fname")
	if _, err := c.call(t.Context(), "/upstream/a b/props?x=1", nil); err != nil {
		t.Fatal(err)
	}
	if got := <-asked; got != "/models/org%2Fname/upstream/a%20b/props?x=1" {
		t.Errorf("the server was asked for %s", got)
	}
}
