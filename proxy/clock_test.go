package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on a fake clock, which needs pipes in place of sockets.

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
	dials  atomic.Int64
}

func newPipeListener() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	l.dials.Add(1)
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return openPipe{Conn: near}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// An openPipe stands in for a socket that its peer has not closed.
type openPipe struct{ net.Conn }

func (openPipe) silent() bool { return true }

// A rigTest gets a rig, and the number of connections made to its upstream.
type rigTest func(t *testing.T, r *rig, upstreamDials *atomic.Int64)

func onFakeClock(t *testing.T, upstream http.HandlerFunc, timeout time.Duration, test rigTest) {
	inBubble(t, posts(upstream), timeout, test)
}

func inBubble(t *testing.T, upstream http.Handler, timeout time.Duration, test rigTest) {
	// fasthttp starts a goroutine for Date on first use; it must not be the bubble's.
	t.Run("warm-up", func(t *testing.T) { newRig(t, simulated()).post("/", "") })
	synctest.Test(t, func(t *testing.T) {
		front := newPipeListener()
		back := newPipeListener()
		server := &http.Server{Handler: upstream}
		go server.Serve(back)
		r := &rig{
			t:      t,
			sink:   newMemorySink(),
			addr:   "tacho",
			client: &http.Client{Transport: &http.Transport{DialContext: front.dial}},
		}
		opts := testOptions("http://upstream", r.sink)
		opts.UpstreamTimeout = timeout
		opts.ClientTimeout = 2 * time.Minute
		opts.Transport.DialContext = back.dial
		r.Proxy = New(front, opts)
		go r.Serve()
		test(t, r, &back.dials)
		r.client.CloseIdleConnections()
		r.stopNow()
		server.Close()
		time.Sleep(time.Hour) // for sleepers to notice
	})
}

func slow(w http.ResponseWriter, req *http.Request) {
	io.Copy(io.Discard, req.Body)
	if req.URL.RawQuery != "warm" {
		time.Sleep(10 * time.Minute)
	}
	flush(w, delta(`"role":"assistant"`))
	time.Sleep(200 * time.Millisecond)
	flush(w, delta(`"reasoning":"x"`))
	time.Sleep(10 * time.Minute)
	flush(w, content("y")+finish("stop")+done)
}

func TestNoTimeoutByDefault(t *testing.T) {
	onFakeClock(t, slow, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		r.post(chatPath, script("", streamed))
		check(t, r.record(),
			`{"outcome":"ok","ttft_ms":600200,"first_answer_ms":1200200,"last_token_ms":1200200,"latency_ms":1200200}`)
	})
}

func TestATimeoutNamesItsFlag(t *testing.T) {
	onFakeClock(t, slow, time.Minute, func(t *testing.T, r *rig, _ *atomic.Int64) {
		status, body := r.post(chatPath, script("", streamed))
		if status != http.StatusGatewayTimeout || !strings.Contains(body, "--upstream-timeout") {
			t.Errorf("got %d %s", status, body)
		}
		check(t, r.record(), `{"outcome":"upstream_error","latency_ms":60000}`)

		resp := must(r.send(chatPath+"?warm", script("", streamed)))
		defer resp.Body.Close()
		if _, err := io.ReadAll(resp.Body); err == nil {
			t.Error("a stalled stream ended cleanly")
		}
		check(t, r.record(), `{"outcome":"upstream_error","latency_ms":60200}`)
	})
}

func TestAClientThatLeavesFreesTheUpstreamWithin200ms(t *testing.T) {
	var freedAfter atomic.Int64
	onFakeClock(t, func(_ http.ResponseWriter, req *http.Request) {
		start := time.Now()
		io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
		freedAfter.Store(int64(time.Since(start)))
	}, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		r.client.Timeout = time.Millisecond
		r.send(chatPath, "{}")
		check(t, r.record(), `{"outcome":"client_left","status":null}`)
		synctest.Wait()
		if d := time.Duration(freedAfter.Load()); d == 0 || d > 200*time.Millisecond {
			t.Errorf("freed after %v", d)
		}
	})
}

func TestIdleConnectionsAreRetiredBeforeServersDropThem(t *testing.T) {
	onFakeClock(t, echo, 0, func(t *testing.T, r *rig, dials *atomic.Int64) {
		r.post("/", "x")
		for idle, want := range map[time.Duration]int64{time.Second: 0, 4900 * time.Millisecond: 1} {
			before := dials.Load()
			time.Sleep(idle)
			r.post("/", "x")
			if got := dials.Load() - before; got != want {
				t.Errorf("%d new connections after %v", got, idle)
			}
		}
	})
}

func TestMeanConcurrencyIsWeightedByTime(t *testing.T) {
	onFakeClock(t, func(w http.ResponseWriter, req *http.Request) {
		time.Sleep(must(time.ParseDuration(req.URL.RawQuery)))
		io.WriteString(w, "{}")
	}, 0, func(t *testing.T, r *rig, _ *atomic.Int64) {
		go r.post(chatPath+"?10s", "{}")
		time.Sleep(time.Second)
		r.post(chatPath+"?2s", "{}")
		check(t, r.record(), `{"concurrency":2,"mean_concurrency":2}`)
		check(t, r.record(), `{"concurrency":1,"mean_concurrency":1.2}`)
		time.Sleep(time.Second)
	})
}
