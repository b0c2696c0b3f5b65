package proxy

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// lingerFor is how long the rest of a refused upload is waited for, between two bytes.
const lingerFor = 2 * time.Second

// A clientConn is a client's connection, with what fasthttp lacks for a proxy.
type clientConn struct {
	net.Conn
	socket   net.Conn // under any TLS, and without a limit on stalls
	listener *listener
	// turns counts the starts and ends of requests, so it is even while none is under way.
	turns    atomic.Uint64
	closed   atomic.Bool
	watching hangUpWatch
	pushback []byte // read while watching, and owed to the next Read
	// linger is set when a request's body was left unread. Closing at once would
	// reset the connection and destroy the reply that says why.
	linger atomic.Bool
	// corked makes the next write, a reply's header, wait in held for a body that is at hand.
	// One write in place of two saves a tenth of a small request's cost.
	corked bool
	held   []byte
	// onClose, if set, is called when the connection is closed.
	onClose func()
	// ctx is that of its requests, until one of them is broken off. It is nil before the first.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// nextContext returns the context of a new request. Making and ending one for each would be 2% of a small
// request's cost, so whoever may cancel it must be done by the request's end.
func (c *clientConn) nextContext(parent context.Context) (context.Context, context.CancelCauseFunc) {
	if c.ctx == nil || c.ctx.Err() != nil {
		c.ctx, c.cancel = context.WithCancelCause(parent)
	}
	return c.ctx, c.cancel
}

func (c *clientConn) Read(p []byte) (int, error) {
	if len(c.pushback) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.pushback)
	c.pushback = c.pushback[n:]
	return n, nil
}

func (c *clientConn) Write(p []byte) (int, error) {
	hold := c.corked && len(p) <= headroom
	c.corked = false
	if hold {
		c.held = append(c.held, p...)
		return len(p), nil
	}
	c.uncork()
	return c.Conn.Write(p)
}

// takeHeld returns the header that has waited, if any, for the caller to send.
func (c *clientConn) takeHeld() []byte {
	header := c.held
	c.held = header[:0]
	return header
}

// uncork sends a header that no body followed.
func (c *clientConn) uncork() {
	c.corked = false
	if header := c.takeHeld(); len(header) > 0 {
		_, _ = c.Conn.Write(header) // the transfer is broken either way
	}
}

// closeUnread makes this request the connection's last. What is left of its body
// must never be read as a second request.
func (c *clientConn) closeUnread(ctx *fasthttp.RequestCtx) {
	ctx.SetConnectionClose()
	c.linger.Store(true)
}

// takeOver has serve use the connection in place of fasthttp, and then closes it.
// fromClient starts with what fasthttp had buffered. cleanUp may be nil. It is
// called even if the connection fails before serve could start.
func (c *clientConn) takeOver(ctx *fasthttp.RequestCtx, cleanUp func(), serve func(fromClient io.Reader)) {
	c.onClose = cleanUp
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(hijacked net.Conn) {
		defer c.listener.problems.contain(forwardingFailed)
		serve(hijacked)
	})
}

// limitStalls makes reads fail once the client has been silent for its timeout,
// even a read that is already waiting.
func (c *clientConn) limitStalls() {
	// These fail only on a closed connection, whose reads fail too.
	if timeout := c.listener.timeout; timeout > 0 {
		_ = c.SetReadDeadline(time.Now().Add(timeout))
	}
	_ = c.SetReadDeadline(time.Now().Add(whileMoving))
}

// interruptRead makes reads fail until the deadline is set again.
func (c *clientConn) interruptRead() {
	_ = c.SetReadDeadline(time.Unix(1, 0)) // on a closed connection they fail anyway
}

// Close is called by fasthttp when it is done with the connection.
func (c *clientConn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	defer c.listener.forget(c)
	if c.onClose != nil {
		c.onClose()
	}
	if c.cancel != nil {
		c.cancel(nil)
	}
	if c.linger.Load() && closeWrite(c.Conn) == nil {
		c.discardRest()
	}
	return c.Conn.Close()
}

// discardRest reads for as long as the client sends. Many look for a reply only
// once they have sent everything.
func (c *clientConn) discardRest() {
	buf := c.listener.buffers.take()
	defer c.listener.buffers.put(buf)
	for c.socket.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
		if _, err := c.socket.Read(buf[:]); err != nil {
			return
		}
	}
}
