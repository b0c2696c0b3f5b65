package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// watchAfter spares quick requests the goroutine that watches for a hang-up.
	watchAfter = 25 * time.Millisecond
	// maxPushback is how much of a pipelined request is held while watching.
	maxPushback = 64 << 10
	// lingerFor is how long the rest of a refused upload is waited for, between two bytes.
	lingerFor = 2 * time.Second
)

// A clientConn can tell when its client hangs up, which fasthttp never checks
// while a handler runs. Peeking at the socket is not enough: it misses a close
// that follows pipelined bytes.
type clientConn struct {
	net.Conn
	socket   net.Conn // under any TLS, and without a limit on stalls
	listener *listener
	// turns counts the starts and ends of requests, so it is even while none is under way.
	turns    atomic.Uint64
	closed   atomic.Bool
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
	if c.corked {
		c.corked = false
		c.held = append(make([]byte, 0, len(p)+1024), p...)
		return len(p), nil
	}
	owed := len(c.held)
	if owed > 0 {
		p = append(c.held, p...)
		c.held = nil
	}
	n, err := c.Conn.Write(p)
	return max(n-owed, 0), err
}

// uncork sends a header that no body followed.
func (c *clientConn) uncork() {
	c.corked = false
	if c.held != nil {
		_, _ = c.Write(nil) // the transfer is broken either way
	}
}

// ReadFrom makes fasthttp's bufio.Writer pass on the pieces of a body of known
// length as they come, instead of collecting 4 KB of them.
func (c *clientConn) ReadFrom(r io.Reader) (int64, error) {
	buf := c.listener.buffers.Get().(*copyBuffer) //nolint:forcetypeassert // it holds no other kind
	defer c.listener.buffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c}, r, buf[:])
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
	if c.linger.Load() && closeWrite(c.Conn) == nil {
		c.discardRest()
	}
	return c.Conn.Close()
}

// discardRest reads for as long as the client sends. Many look for a reply only
// once they have sent everything.
func (c *clientConn) discardRest() {
	buf := c.listener.buffers.Get().(*copyBuffer) //nolint:forcetypeassert // it holds no other kind
	defer c.listener.buffers.Put(buf)
	for c.socket.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
		if _, err := c.socket.Read(buf[:]); err != nil {
			return
		}
	}
}

// watch calls hungUp if the client closes its side before stop is called. In
// between, nothing else may read from c.
func (c *clientConn) watch(hungUp func()) (stop func()) {
	// A deadline left from reading the request would end the watch unnoticed.
	_ = c.SetReadDeadline(time.Time{})
	done := make(chan struct{})
	timer := time.AfterFunc(watchAfter, func() {
		defer close(done)
		buf := make([]byte, 256)
		for len(c.pushback) < maxPushback {
			n, err := c.Conn.Read(buf)
			c.pushback = append(c.pushback, buf[:n]...)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					hungUp()
				}
				return
			}
		}
	})
	return func() {
		if !timer.Stop() {
			c.interruptRead()
			<-done
			_ = c.SetReadDeadline(time.Time{})
		}
	}
}
