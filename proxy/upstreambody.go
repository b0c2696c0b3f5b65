package proxy

import (
	"errors"
	"io"
	"time"
)

// An upstreamBody is a reply's body, and the connection that it comes on.
type upstreamBody struct {
	io.Reader
	pool   *pool
	conn   *upstreamConn
	sent   chan error
	detach func() bool // from the request's context
	// keep is set if both sides allow the connection to be used again.
	keep, ended bool
	// broke is an error that await met. A socket reports a reset once, and then reads as if closed cleanly.
	broke error
}

func (b *upstreamBody) Read(p []byte) (int, error) {
	if b.broke != nil {
		return 0, b.broke
	}
	n, err := b.Reader.Read(p)
	b.ended = b.ended || errors.Is(err, io.EOF)
	return n, err
}

// await returns once a byte has come, or none will.
func (b *upstreamBody) await() {
	if b.ended {
		return
	}
	if _, err := b.conn.replies.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		b.broke = err
	}
}

// arrived reports whether reading on will not wait.
func (b *upstreamBody) arrived() bool { return b.conn.replies.Buffered() > 0 }

// awaitSent returns once the request has been sent, or sending it has failed.
func (b *upstreamBody) awaitSent() error {
	err := <-b.sent
	b.sent <- err
	return err
}

// undelivered reports whether a request that got no reply was sent on an idle
// connection that the server had already closed.
func (b *upstreamBody) undelivered() bool {
	socket, ok := b.conn.socket.(interface{ undelivered() bool })
	if !ok || b.conn.since.IsZero() {
		return false
	}
	// This fails only on a closed socket, whose send has ended anyway.
	_ = b.conn.socket.SetWriteDeadline(time.Unix(1, 0))
	return !errors.Is(b.awaitSent(), errFault) && socket.undelivered()
}

// Close keeps the connection only if the exchange ended cleanly on both sides.
func (b *upstreamBody) Close() {
	if b.detach() && b.keep && b.ended && !b.arrived() && len(b.sent) == 1 && <-b.sent == nil {
		b.pool.putIdle(b.conn)
	} else {
		b.conn.drop()
	}
}
