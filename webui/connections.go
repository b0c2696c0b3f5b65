package webui

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"
)

const (
	// While draining, a connection is closed once it has been silent for this long. A
	// Live page asks each second, and so is told to move on rather than cut off.
	idleGrace = 2 * time.Second
	// firstRequestGrace is idleGrace for one that may still be shaking hands.
	firstRequestGrace = 5 * time.Second

	acceptRetry = 100 * time.Millisecond
)

// A retryingListener outlasts errors such as running out of descriptors, at the
// first of which fasthttp would stop serving for good.
type retryingListener struct {
	net.Listener
	log *slog.Logger
}

func (l retryingListener) Accept() (net.Conn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		if attempt == 0 {
			l.log.Warn("the web UI cannot accept a connection, and keeps trying", "cause", err)
		}
		time.Sleep(acceptRetry)
	}
}

// connections follows the open connections, so that they can be drained. fasthttp's
// own shutdown closes an idle one at once, under any request that is on its way.
type connections struct {
	mu   sync.Mutex
	open map[net.Conn]*connection
	// drained is nil until draining starts, and is closed when none is left.
	drained chan struct{}
}

type connection struct {
	state fasthttp.ConnState
	// closing is set while a silent connection is being drained.
	closing *time.Timer
}

func newConnections() *connections { return &connections{open: map[net.Conn]*connection{}} }

// track is fasthttp's ConnState hook.
func (cs *connections) track(conn net.Conn, state fasthttp.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if state == fasthttp.StateNew {
		cs.open[conn] = &connection{}
	}
	c := cs.open[conn]
	c.state = state
	if c.closing != nil {
		c.closing.Stop()
	}
	if state == fasthttp.StateClosed {
		delete(cs.open, conn)
	}
	if cs.drained == nil {
		return
	}
	c.closeIfSilent(conn)
	if len(cs.open) == 0 {
		close(cs.drained)
	}
}

func (c *connection) closeIfSilent(conn net.Conn) {
	hangUp := func() { _ = conn.Close() } // the client may have been first
	switch c.state {
	case fasthttp.StateNew:
		c.closing = time.AfterFunc(firstRequestGrace, hangUp)
	case fasthttp.StateIdle:
		c.closing = time.AfterFunc(idleGrace, hangUp)
	default:
	}
}

// drain returns a channel that is closed when all connections have ended. No more
// may be accepted.
func (cs *connections) drain() <-chan struct{} {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.drained != nil {
		return cs.drained
	}
	cs.drained = make(chan struct{})
	for conn, c := range cs.open {
		c.closeIfSilent(conn)
	}
	if len(cs.open) == 0 {
		close(cs.drained)
	}
	return cs.drained
}

func (cs *connections) closeAll() {
	cs.mu.Lock()
	open := slices.Collect(maps.Keys(cs.open))
	cs.mu.Unlock()
	for _, conn := range open {
		reset(conn)
	}
}

// reset ends a connection in a way that no client takes for the end of a reply. One
// that speaks HTTP/1.0, as nginx does by default, has no other sign. Errors mean that
// the connection has ended already.
func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// closeWhenDraining sends a client that keeps its connection on to the successor.
func (s *Server) closeWhenDraining(c *fiber.Ctx) error {
	err := c.Next()
	if s.draining.Load() {
		c.Context().SetConnectionClose()
	}
	return err
}
