package proxy

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, fasthttpClocks()...)
}

// fasthttpClocks are the goroutines that fasthttp leaves asleep on purpose.
func fasthttpClocks() []goleak.Option {
	return []goleak.Option{
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	}
}

// patience only turns a hang into a failure; nothing waits this long when all is well.
const patience = 30 * time.Second

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type memorySink struct {
	requests chan *record.Request
	other    atomic.Int64

	mu      sync.Mutex
	traits  map[string]string // by model and key
	samples []record.ServerSample
}

func newMemorySink() *memorySink {
	return &memorySink{requests: make(chan *record.Request, 1000), traits: map[string]string{}}
}

func (s *memorySink) Request(r *record.Request) { s.requests <- r }
func (s *memorySink) Other(string)              { s.other.Add(1) }
func (s *memorySink) ServerSample(sample record.ServerSample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples = append(s.samples, sample)
}

func (s *memorySink) Traits(traits []record.Trait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range traits {
		s.traits[strings.TrimSpace(t.Model+" "+string(t.Key))] = t.Value
	}
}

func (s *memorySink) trait(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traits[key]
}

func (s *memorySink) Hash(secret string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(secret)))
}

// A rig is a proxy in front of an upstream, both on real sockets.
type rig struct {
	*Proxy
	t        testing.TB
	sink     *memorySink
	addr     string
	upstream *httptest.Server
	client   *http.Client
}

func testOptions(upstream string, sink Sink) Options {
	return Options{
		Name:       "default",
		Upstream:   must(url.Parse(upstream)),
		Bodies:     NewBodyLimits(256<<20, 1<<30),
		Transport:  NewTransport(nil),
		AllowsHost: func(string) bool { return true },
		Sink:       sink,
		Log:        slog.New(slog.DiscardHandler),
	}
}

func newRig(t testing.TB, upstream http.Handler, configure ...func(*Options)) *rig {
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	r := rigBefore(t, server.URL, configure...)
	r.upstream = server
	return r
}

func rigBefore(t testing.TB, upstream string, configure ...func(*Options)) *rig {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &rig{t: t, sink: newMemorySink(), addr: ln.Addr().String(),
		client: &http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: 2 * patience}}
	opts := testOptions(upstream, r.sink)
	for _, c := range configure {
		c(&opts)
	}
	r.Proxy = New(ln, opts)
	served := make(chan error)
	go func() { served <- r.Serve() }()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.stopNow()
		if held := r.held(); held != 0 {
			t.Errorf("%d bytes of the budget were never returned", held)
		}
		if err := receive(t, served); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) stopNow() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	r.Shutdown(ctx)
}

// held is how much of the budget is in use.
func (r *rig) held() int64 {
	b := r.opts.Bodies.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests + b.replies
}

const chatPath = "/v1/chat/completions"

// send posts body. header holds names and values in turn.
func (r *rig) send(path, body string, header ...string) (*http.Response, error) {
	req := must(http.NewRequest(http.MethodPost, "http://"+r.addr+path, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	return r.client.Do(req)
}

// post returns the whole reply.
func (r *rig) post(path, body string, header ...string) (status int, reply string) {
	r.t.Helper()
	resp, err := r.send(path, body, header...)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return resp.StatusCode, string(got)
}

func (r *rig) record() *record.Request {
	r.t.Helper()
	return receive(r.t, r.sink.requests)
}

// A rawConn speaks HTTP by hand.
type rawConn struct {
	net.Conn
	*bufio.Reader
}

func (c rawConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func (r *rig) dial(request string) rawConn {
	conn := must(net.Dial("tcp", r.addr))
	r.t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(patience))
	io.WriteString(conn, request)
	return rawConn{Conn: conn, Reader: bufio.NewReader(conn)}
}

func (c rawConn) reply() (*http.Response, string) {
	resp := must(http.ReadResponse(c.Reader, nil))
	return resp, string(must(io.ReadAll(resp.Body)))
}

func rawPost(path, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: tacho\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

// script is a chat request for the simulated server. extra is more JSON fields.
func script(text, extra string) string {
	if extra != "" {
		extra = "," + extra
	}
	return fmt.Sprintf(`{"model":"sim","messages":[{"role":"user","content":%q}]%s}`, text, extra)
}

const (
	streamed  = `"stream":true`
	withUsage = `"stream":true,"stream_options":{"include_usage":true}`
)

func simulated() *proxytest.Server { return proxytest.New(proxytest.Options{}) }

// replying serves body to every POST, and 404 to probes.
func replying(body string, header ...string) http.HandlerFunc {
	return posts(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		io.WriteString(w, body)
	})
}

func posts(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		handle(w, r)
	}
}

func flush(w http.ResponseWriter, text string) {
	io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func delta(fields string) string {
	return `data: {"choices":[{"index":0,"delta":{` + fields + `}}]}` + "\n\n"
}

func finish(reason string) string {
	return `data: {"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\n"
}

func usage(prompt, completion int) string {
	return fmt.Sprintf(`data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\n", prompt,
		completion)
}

const done = "data: [DONE]\n\n"

// check compares a record with the exported keys in want, a JSON object in which
// a list of two numbers is an inclusive range.
func check(t testing.TB, rec *record.Request, want string) {
	t.Helper()
	var got, wanted map[string]any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	json.Unmarshal(must(rec.MarshalJSON()), &got)
	for key, w := range wanted {
		g, exists := got[key]
		holds := reflect.DeepEqual(g, w)
		if limits, ok := w.([]any); ok {
			n, isNumber := g.(float64)
			holds = isNumber && limits[0].(float64) <= n && n <= limits[1].(float64)
		}
		if !holds || !exists {
			t.Errorf("%s = %v, want %v", key, g, w)
		}
	}
}
