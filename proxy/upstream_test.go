package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func needsReuse(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("connections are only reused on Linux")
	}
}

func (r *rig) awaitIdleUpstream() {
	eventually(r.t, "a connection is idle", func() bool {
		r.Proxy.upstream.mu.Lock()
		defer r.Proxy.upstream.mu.Unlock()
		return len(r.Proxy.upstream.idle) > 0
	})
}

func TestAConnectionThatMayBeClosingIsNotTaken(t *testing.T) {
	for name, reply := range map[string]string{
		"an exception": "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n",
		"a refusal":    "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n",
		"a stream": "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n" +
			"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
				io.Copy(io.Discard, req.Body)
				if req.URL.Path != "/boom" {
					return
				}
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				io.WriteString(conn, reply)
				// It closes at the worst time: when the next request has come.
				conn.SetReadDeadline(time.Now().Add(restAfterStream / 2))
				conn.Read(make([]byte, 1))
			}))
			for range 5 {
				r.post("/boom", "{}")
				if status, body := r.post(chatPath, "{}"); status != http.StatusOK {
					t.Fatal(status, body)
				}
			}
		})
	}
}

// An unluckySocket is closed by its peer just after it was found open.
type unluckySocket struct {
	net.Conn
	closePeer func()
}

func (s unluckySocket) silent() bool {
	socket := s.Conn.(interface{ silent() bool })
	open := socket.silent()
	s.closePeer()
	for socket.silent() {
		runtime.Gosched()
	}
	return open
}

func (s unluckySocket) undelivered() bool {
	return s.Conn.(interface{ undelivered() bool }).undelivered()
}

func TestARequestThatNeverArrivedIsSentAgain(t *testing.T) {
	needsReuse(t)
	var r *rig
	r = newRig(t, posts(echo), func(o *Options) {
		dial := o.Transport.DialContext
		o.Transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			return unluckySocket{Conn: conn, closePeer: func() { r.upstream.CloseClientConnections() }}, err
		}
	})
	for _, size := range []int{0, 10, inlineBody + 1, smallBody + 1, maxSpare + 1} {
		r.post("/warm", "x")
		r.awaitIdleUpstream()
		body := strings.Repeat("x", size)
		if status, got := r.post(chatPath, body); got != "POST "+chatPath+" "+body {
			t.Errorf("%d bytes: %d %.200s", size, status, got)
		}
	}
}

func TestARequestThatArrivedIsNeverSentAgain(t *testing.T) {
	needsReuse(t)
	for name, linger := range map[string]int{"a close": -1, "a reset": 0} {
		t.Run(name, func(t *testing.T) {
			var arrivals atomic.Int64
			r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
				if req.URL.Path != chatPath {
					return
				}
				arrivals.Add(1)
				conn, buffered, _ := http.NewResponseController(w).Hijack()
				io.CopyN(io.Discard, bufio.NewReader(buffered), req.ContentLength)
				conn.(*net.TCPConn).SetLinger(linger)
				conn.Close()
			}))
			for _, size := range []int{0, 10, smallBody + 1} {
				// After a few exchanges the kernel delays its acknowledgements.
				for range 20 {
					r.post("/warm", "x")
				}
				r.awaitIdleUpstream()
				status, _ := r.post(chatPath, strings.Repeat("x", size))
				if n := arrivals.Swap(0); status != http.StatusBadGateway || n != 1 {
					t.Errorf("%d bytes: status %d after %d arrivals", size, status, n)
				}
			}
		})
	}
}
