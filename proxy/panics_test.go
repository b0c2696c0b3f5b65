package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// A brokenSink panics in every method that a request calls.
type brokenSink struct{ *memorySink }

func (brokenSink) Request(*record.Request) { panic("CANARY") }
func (brokenSink) Other(string)            { panic("CANARY") }
func (brokenSink) Hash(string) string      { panic("CANARY") }

func TestAPanicBesideForwardingCostsAtMostTheRecord(t *testing.T) {
	traffic := func(t *testing.T, configure func(*Options)) *rig {
		r := newRig(t, proxytest.New(proxytest.Options{Runtime: record.VLLM}), configure)
		r.prober.Await(t.Context())
		// The second waits for the tokenizer, on another goroutine.
		for _, text := range []string{"say 2", "think 3 say 2"} {
			_, reply := r.post(chatPath, script(text, streamed), "Authorization", "k")
			if !strings.HasSuffix(reply, done) {
				t.Error(reply)
			}
		}
		if status, _ := r.post("/tokenize", `{"prompt":"a"}`); status != http.StatusOK {
			t.Error(status)
		}
		r.stopNow()
		return r
	}
	t.Run("sink", func(t *testing.T) {
		traffic(t, func(o *Options) { o.Sink = brokenSink{memorySink: newMemorySink()} })
	})
	t.Run("trace", func(t *testing.T) {
		r := traffic(t, func(o *Options) { o.Trace = func(*record.Request, string, string) { panic("CANARY") } })
		check(t, r.record(), `{"outcome":"ok"}`)
		check(t, r.record(), `{"outcome":"ok"}`)
	})
	t.Run("tokenizer", func(t *testing.T) {
		r := traffic(t, func(o *Options) {
			o.Transport.Proxy = func(req *http.Request) (*url.URL, error) {
				if req.URL.Path == "/tokenize" {
					panic("CANARY")
				}
				return http.ProxyURL(nil)(req)
			}
		})
		check(t, r.record(), `{"outcome":"ok"}`)
		check(t, r.record(), `{"outcome":"ok","reasoning_source":"estimated"}`)
	})
}

// A faultySocket panics once, after it has carried a marked text.
type faultySocket struct {
	net.Conn
	reads *atomic.Int64 // left until it does
}

func (s faultySocket) Write(p []byte) (int, error) {
	switch text := string(p); {
	case strings.Contains(text, "fail to send"):
		panic("CANARY")
	case strings.Contains(text, "fail in the header"):
		s.reads.Store(1)
	case strings.Contains(text, "fail in the body"):
		s.reads.Store(2)
	}
	return s.Conn.Write(p)
}

func (s faultySocket) Read(p []byte) (int, error) {
	if s.reads.Add(-1) == 0 {
		panic("CANARY")
	}
	return s.Conn.Read(p)
}

func TestAPanicInForwardingCostsOneRequest(t *testing.T) {
	r := newRig(t, simulated(), func(o *Options) {
		dial := o.Transport.DialContext
		o.Transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			return faultySocket{Conn: conn, reads: new(atomic.Int64)}, err
		}
	})
	for _, text := range []string{
		"fail to send", strings.Repeat("x", 1<<20) + " fail to send", "fail in the header", "fail in the body say 500",
	} {
		if resp, err := r.send(chatPath, script(text, streamed)); err == nil {
			reply, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			if err == nil && resp.StatusCode < http.StatusInternalServerError ||
				strings.Contains(string(reply), "CANARY") {
				t.Errorf("%.30s: %d %.200s", text, resp.StatusCode, reply)
			}
		}
		check(t, r.record(), `{"outcome":"upstream_error"}`)
		r.post(chatPath, script("say 1", ""))
		check(t, r.record(), `{"outcome":"ok","concurrency":1}`)
	}
}
