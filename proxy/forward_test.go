package proxy

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"tacho/proxy/proxytest"
)

func TestHeaders(t *testing.T) {
	seen := make(chan *http.Request, 1)
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		seen <- req
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header()["X-Twice"] = []string{"1", "2"}
		w.Header()["Content-Type"] = nil
		w.Header().Set("Connection", "X-Hop")
		w.Header().Set("X-Hop", "1")
		w.Header().Set("Keep-Alive", "timeout=5")
		w.Header().Set("Server", "uvicorn")
		w.WriteHeader(http.StatusTeapot)
		io.WriteString(w, "tea")
	}))
	resp, body := r.dial("POST /x HTTP/1.1\r\nHost: llm.example\r\n" +
		"Connection: keep-alive, X-Private\r\nX-Private: 1\r\nKeep-Alive: 5\r\n" +
		"Proxy-Authorization: p\r\nUpgrade: h2c\r\nTE: gzip\r\n" +
		"x-tacho-client: me\r\nX-Tacho-Unheard-Of: 1\r\nAuthorization: Bearer k\r\n" +
		"Cookie: a=\"1\"\r\nCookie: b=2\r\nX-Twice: 1\r\nX-Twice: 2\r\nContent-Length: 0\r\n\r\n").reply()

	req := receive(t, seen)
	want := http.Header{
		"Authorization":  {"Bearer k"},
		"Cookie":         {`a="1"`, "b=2"},
		"X-Twice":        {"1", "2"},
		"Content-Length": {"0"},
	}
	if diff := cmp.Diff(want, req.Header); diff != "" || "http://"+req.Host != r.upstream.URL {
		t.Errorf("the upstream got Host %s and:\n%s", req.Host, diff)
	}
	resp.Header.Del("Date")
	want = http.Header{
		"Set-Cookie":     {"a=1", "b=2"},
		"X-Twice":        {"1", "2"},
		"Server":         {"uvicorn"},
		"Content-Length": {"3"},
	}
	if diff := cmp.Diff(want, resp.Header); diff != "" || resp.StatusCode != http.StatusTeapot || body != "tea" {
		t.Errorf("the client got %d, %q and:\n%s", resp.StatusCode, body, diff)
	}
}

// echo answers with the request line and body.
func echo(w http.ResponseWriter, req *http.Request) {
	fmt.Fprintf(w, "%s %s %s", req.Method, req.RequestURI, must(io.ReadAll(req.Body)))
}

func TestEveryMethodAndPathPassesAsWritten(t *testing.T) {
	r := newRig(t, http.HandlerFunc(echo))
	lines := []string{
		"GET /", "DELETE /api/delete", "PROPFIND /dav", "PATCH /a%2Fb//c/../d?q=%zz&&x", "PUT //twice",
		`GET /a"b|c`, "GET /x?", "GET /healthz", "OPTIONS " + chatPath, "GET " + chatPath, "GET /caf%C3%A9;v=1",
	}
	for _, line := range lines {
		_, got := r.dial(line + " HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n\x00\xff").reply()
		if got != line+" \x00\xff" {
			t.Errorf("%s arrived as %q", line, got)
		}
	}
	if n := r.sink.other.Load(); n != int64(len(lines)) || len(r.sink.requests) > 0 {
		t.Errorf("%d were counted and %d recorded", n, len(r.sink.requests))
	}
}

func TestAnUpstreamsPathGoesFirst(t *testing.T) {
	r := newRig(t, http.HandlerFunc(echo), func(o *Options) { o.Upstream.Path = "/llm" })
	if _, got := r.post("/v1/x", ""); got != "POST /llm/v1/x " {
		t.Error(got)
	}
}

func TestEachPieceIsFlushed(t *testing.T) {
	for _, length := range []string{"", "3"} {
		t.Run("length "+length, func(t *testing.T) {
			next := make(chan string)
			r := newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) {
				if length != "" {
					w.Header().Set("Content-Length", length)
				}
				flush(w, "")
				for piece := range next {
					flush(w, piece)
				}
			}))
			defer close(next)
			resp := must(r.send(chatPath, "{}"))
			defer resp.Body.Close()
			for _, piece := range []string{"a", "b", "c"} {
				next <- piece
				got := make([]byte, 1)
				if _, err := io.ReadFull(resp.Body, got); err != nil || string(got) != piece {
					t.Fatalf("got %q, %v", got, err)
				}
			}
		})
	}
}

func TestAnHTTPSUpstream(t *testing.T) {
	server := httptest.NewTLSServer(simulated())
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	r := rigBefore(t, server.URL, func(o *Options) { o.Transport = NewTransport(roots) })
	r.post(chatPath, script("say 5", withUsage))
	check(t, r.record(), `{"outcome":"ok","completion_tokens":5}`)

	status, body := rigBefore(t, server.URL).post(chatPath, "{}")
	if status != http.StatusBadGateway || !strings.Contains(body, "ca_file") {
		t.Errorf("an untrusted certificate gave %d %s", status, body)
	}
}

func TestAClientThatLeavesFreesTheUpstream(t *testing.T) {
	for name, sent := range map[string]string{
		"before headers": "-",
		"after headers":  "",
		"mid-stream":     content("a", "b"),
		"unstreamed":     `{"choi`,
	} {
		for _, then := range []string{"", "GET /pipelined HTTP/1.1\r\n"} {
			t.Run(name+" "+then, func(t *testing.T) {
				blocked := make(chan struct{})
				freed := make(chan struct{})
				r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
					io.Copy(io.Discard, req.Body)
					if name != "unstreamed" {
						w.Header().Set("Content-Type", "text/event-stream")
					}
					if sent != "-" {
						flush(w, sent)
					}
					close(blocked)
					<-req.Context().Done()
					close(freed)
				}))
				conn := r.dial(rawPost(chatPath, "{}"))
				receive(t, blocked)
				io.WriteString(conn, then)
				conn.Close()
				receive(t, freed)
				check(t, r.record(), `{"outcome":"client_left","truncated":null}`)
				if n := r.InFlight(); n != 0 {
					t.Errorf("%d in flight", n)
				}
			})
		}
	}
}

func TestAClientThatStopsAtTheFinishHadItsAnswer(t *testing.T) {
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		flush(w, content("a")+finish("stop"))
		<-req.Context().Done()
	}))
	resp := must(r.send(chatPath, script("", streamed)))
	io.ReadFull(resp.Body, make([]byte, len(content("a")+finish("stop"))))
	if n := r.InFlight(); n != 0 {
		t.Errorf("%d in flight after the finish", n)
	}
	resp.Body.Close()
	check(t, r.record(), `{"outcome":"ok","truncated":false}`)
}

func TestAnUpstreamThatDiesBreaksTheTransfer(t *testing.T) {
	for name, upstream := range map[string]http.Handler{
		"chunked": simulated(),
		"known length": posts(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			flush(w, "{")
		}),
	} {
		r := newRig(t, upstream)
		resp := must(r.send(chatPath, script("say 3 fault reset", streamed)))
		if got, err := io.ReadAll(resp.Body); err == nil || strings.Contains(string(got), "DONE") {
			t.Errorf("%s: a clean end after %q", name, got)
		}
		resp.Body.Close()
		check(t, r.record(), `{"outcome":"upstream_error","status":200}`)
	}
}

func TestAnUpstreamThatIsDown(t *testing.T) {
	r := newRig(t, simulated())
	r.upstream.Close()
	status, body := r.post(chatPath+"?key=CANARY", script("", ""))
	e := gjson.Get(body, "error")
	if status != http.StatusBadGateway || !strings.Contains(e.Get("message").Str, "refused") ||
		e.Get("type").Str == "" || strings.Contains(body, "CANARY") {
		t.Errorf("got %d %s", status, body)
	}
	check(t, r.record(), `{"outcome":"upstream_error","status":502,"model":"sim","completion_tokens":null}`)
}

func TestAPostThatMayBeGeneratingIsNeverReplayed(t *testing.T) {
	var arrivals atomic.Int64
	r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		if req.URL.Path == chatPath {
			arrivals.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	for _, header := range []string{"X-Other", "Idempotency-Key", "X-Idempotency-Key"} {
		r.post("/warm-a-connection", "x")
		if status, _ := r.post(chatPath, "{}", header, "1"); status != http.StatusBadGateway || arrivals.Swap(0) != 1 {
			t.Errorf("%s: status %d, or it was sent again", header, status)
		}
	}
}

func TestWhoSentIt(t *testing.T) {
	trusting := func(o *Options) { o.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")} }
	plain := newRig(t, simulated())
	behind := newRig(t, simulated(), trusting)
	header := []string{
		"User-Agent", "python-httpx/0.28.1 extra",
		"Authorization", "Bearer sk-1",
		"X-Forwarded-For", "192.0.2.1, 192.0.2.2",
		"X-Tacho-Client", "me",
		"X-Tacho-Preset", strings.Repeat("é", 500),
		"X-Tacho-Purpose", "Test",
	}
	plain.post(chatPath, "{}", header...)
	const want = `{"client":"me","user_agent":"python-httpx","address":"127.0.0.1",` +
		`"key_hash":%q,"purpose":"test","preset":%q}`
	check(t, plain.record(), fmt.Sprintf(want, plain.sink.Hash("sk-1"), strings.Repeat("é", 100)))
	behind.post(chatPath, "{}", header...)
	check(t, behind.record(), `{"address":"192.0.2.2"}`)
}

func TestBackToBackRequestsReadOne(t *testing.T) {
	r := newRig(t, simulated())
	for i := range 60 {
		r.post(chatPath, script("say 2", []string{"", streamed, withUsage}[i%3]))
	}
	for range 60 {
		check(t, r.record(), `{"concurrency":1,"mean_concurrency":1}`)
	}
}

func TestTwoHundredStreamsAtOnce(t *testing.T) {
	const streams = 200
	defer goleak.VerifyNone(t, append(fasthttpClocks(), goleak.IgnoreCurrent())...)
	t.Run("run", func(t *testing.T) {
		sim := proxytest.New(proxytest.Options{})
		var arrived, clients sync.WaitGroup
		arrived.Add(streams)
		r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
			arrived.Done()
			arrived.Wait()
			sim.ServeHTTP(w, req)
		}))
		for i := range streams {
			clients.Go(func() { r.post(chatPath, script(fmt.Sprintf("think %d say 20", i+1), withUsage)) })
		}
		clients.Wait()
		var tokens, thought int64
		levels := map[int64]bool{}
		for range streams {
			rec := r.record()
			tokens += rec.CompletionTokens.V
			thought += rec.ReasoningTokens.V
			levels[rec.Concurrency.V] = true
		}
		r.stopNow()
		want := int64(streams * (streams + 1) / 2)
		if thought != want || tokens != want+20*streams || tokens != int64(sim.Stats().Generated) {
			t.Errorf("%d tokens, %d of them thought; the server made %d", tokens, thought, sim.Stats().Generated)
		}
		if len(levels) != streams || r.InFlight() != 0 || len(r.sink.requests) != 0 {
			t.Errorf("%d concurrency levels, %d in flight, %d extra records", len(levels), r.InFlight(),
				len(r.sink.requests))
		}
	})
}

func TestShutdownLetsStreamsFinishThenBreaksTheRest(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		flush(w, content("a"))
		if req.URL.RawQuery == "endless" {
			<-req.Context().Done()
			return
		}
		<-release
		flush(w, finish("stop")+done)
	}))
	finishing := must(r.send(chatPath, script("", streamed)))
	endless := must(r.send(chatPath+"?endless", script("", streamed)))
	defer finishing.Body.Close()
	defer endless.Body.Close()
	io.ReadFull(endless.Body, make([]byte, len(content("a"))))
	grace, endGrace := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() { r.Shutdown(grace); close(stopped) }()
	eventually(t, "the port closes", func() bool {
		conn, err := net.Dial("tcp", r.addr)
		return err != nil || conn.Close() != nil
	})
	close(release)
	if got, err := io.ReadAll(finishing.Body); err != nil || !strings.HasSuffix(string(got), done) {
		t.Errorf("got %q, %v", got, err)
	}
	check(t, r.record(), `{"outcome":"ok"}`)
	endGrace()
	receive(t, stopped)
	if _, err := io.ReadAll(endless.Body); err == nil || len(r.sink.requests) != 1 {
		t.Fatal("the endless stream ended cleanly, or without a record")
	}
	check(t, r.record(), `{"outcome":"shutdown","completion_tokens":1}`)
}
