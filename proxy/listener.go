package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// A listener wraps each accepted connection in a clientConn, and keeps track of
// them all. fasthttp's own shutdown closes idle ones at once, and forgets tunnels.
type listener struct {
	net.Listener
	tls      *tls.Config
	timeout  time.Duration
	problems *problemLog
	buffers  bufferPool
	loop     eventLoop
	// stopping is set once no more connections are accepted.
	stopping atomic.Bool

	mu        sync.Mutex
	open      map[*clientConn]struct{}
	accepting bool // a connection may be accepted and not yet in open
	closed    bool
	served    sync.WaitGroup
}

func newListener(ln net.Listener, config *tls.Config, timeout time.Duration, problems *problemLog) *listener {
	return &listener{
		Listener: ln,
		tls:      config,
		timeout:  timeout,
		problems: problems,
		open:     map[*clientConn]struct{}{},
	}
}

// Accept waits out errors such as running out of descriptors, on which fasthttp
// would stop serving for good.
func (l *listener) Accept() (net.Conn, error) {
	l.setAccepting(true)
	defer l.setAccepting(false)
	for {
		socket, err := l.Listener.Accept()
		if err == nil {
			return l.track(quiet(socket))
		}
		if errors.Is(err, net.ErrClosed) {
			return nil, io.EOF // fasthttp's sign of a clean stop
		}
		l.problems.warn("cannot accept connections for now; if descriptors ran out, raise the limit (ulimit -n)",
			err.Error())
		time.Sleep(50 * time.Millisecond)
	}
}

func (l *listener) setAccepting(accepting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepting = accepting
}

func (l *listener) track(socket net.Conn) (net.Conn, error) {
	c := &clientConn{Conn: guardStalls(socket, l.timeout), socket: socket, listener: l}
	// The watch must sit above TLS to see a close_notify, which the kernel cannot tell from data.
	if l.tls != nil {
		c.Conn = tls.Server(c.Conn, l.tls)
	} else {
		c.leaveWatchToLoop()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		_ = socket.Close()
		return nil, io.EOF
	}
	l.open[c] = struct{}{}
	l.served.Add(1)
	return c, nil
}

// forget is called once for each connection, when it has been closed.
func (l *listener) forget(c *clientConn) {
	l.loop.remove(c.watching.key)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, c)
	l.served.Done()
}

// noteState counts each start and end of a request. A request starts with its first byte.
func noteState(conn net.Conn, state fasthttp.ConnState) {
	if c, ok := conn.(*clientConn); ok && (state == fasthttp.StateActive || state == fasthttp.StateIdle) {
		c.turns.Add(1)
	}
}

// stopAccepting closes this process's descriptor. Another's keeps the port open.
func (l *listener) stopAccepting() {
	l.stopping.Store(true)
	_ = l.Close() // it may be closed already
}

// An idleSpell is since when a connection has been seen at the same turn.
type idleSpell struct {
	turn  uint64
	since time.Time
}

// awaitEnd returns when every connection has ended, or ctx has. It closes those
// that stay idle for too long, counted from no earlier than its call. It polls, so
// that requests pay nothing for it.
func (l *listener) awaitEnd(ctx context.Context, limit idleLimit) {
	seen := map[*clientConn]idleSpell{}
	pause := time.Millisecond
	for l.closeIdle(seen, limit) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(2*pause, 50*time.Millisecond)
	}
}

// closeIdle reports whether any connection is left.
func (l *listener) closeIdle(seen map[*clientConn]idleSpell, limit idleLimit) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for c := range l.open {
		turn := c.turns.Load()
		if turn%2 == 1 {
			continue
		}
		last, ok := seen[c]
		if !ok || last.turn != turn {
			last = idleSpell{turn: turn, since: now}
			seen[c] = last
		}
		allowed := limit.used
		if turn == 0 {
			allowed = limit.unused
		}
		if now.Sub(last.since) >= allowed {
			_ = c.socket.Close() // its handler notices, and lets go of it
		}
	}
	return len(l.open) > 0 || l.accepting
}

// interruptReads ends every wait for a client's bytes, and leaves writing alone.
func (l *listener) interruptReads() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		c.interruptRead()
	}
}

// closeAll breaks every connection and waits until its handler has let go.
func (l *listener) closeAll() {
	l.mu.Lock()
	l.closed = true
	for c := range l.open {
		_ = c.socket.Close()
	}
	l.mu.Unlock()
	l.loop.close()
	l.served.Wait()
}
