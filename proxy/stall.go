package proxy

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// whileMoving, as a read timeout, allows any time in all, and client_timeout between
// two bytes. fasthttp's hook for a request's header is not given the connection, so
// a timeout is the only word that can pass from the one to the other.
const whileMoving = 200 * 365 * 24 * time.Hour

// meansWhileMoving reports whether a deadline was made from whileMoving.
func meansWhileMoving(deadline time.Time) bool {
	return deadline.Unix() > int64(whileMoving/time.Second)
}

// A stallGuard fails a client's reads and writes once no byte has moved for the
// timeout. It sits under TLS, which waits for whole records, and cannot go on after
// a write has timed out.
type stallGuard struct {
	net.Conn
	timeout time.Duration
	stalled error // the write error, once there is one

	mu        sync.Mutex
	receiving bool // the read deadline is whileMoving
	// deadline is the one for reads, and armed the socket's own, which is never later. Zero is none.
	deadline, armed time.Time
}

func guardStalls(socket net.Conn, timeout time.Duration) *stallGuard {
	g := &stallGuard{Conn: socket, timeout: timeout}
	if timeout > 0 {
		g.scheduleCheck()
	}
	return g
}

func (g *stallGuard) SetReadDeadline(deadline time.Time) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.receiving = meansWhileMoving(deadline)
	if !g.receiving {
		g.limitReads(deadline)
	}
	return nil
}

// limitReads leaves a socket's earlier deadline alone, to be put off when it comes. A request
// moves the deadline four times, and each move of a timer can wake another thread.
func (g *stallGuard) limitReads(deadline time.Time) {
	g.deadline = deadline
	if !deadline.IsZero() && (g.armed.IsZero() || deadline.Before(g.armed)) {
		g.arm()
	}
}

func (g *stallGuard) arm() {
	g.armed = g.deadline
	_ = g.Conn.SetReadDeadline(g.armed) // on a closed connection the read fails too
}

// putOff reports whether a read that timed out has more time.
func (g *stallGuard) putOff() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.deadline.IsZero() && time.Until(g.deadline) <= 0 {
		return false
	}
	g.arm()
	return true
}

// SetWriteDeadline does nothing: the guard has that deadline to itself.
func (*stallGuard) SetWriteDeadline(time.Time) error { return nil }

// SetDeadline does nothing. fasthttp calls it on handing over a connection, which
// would lift the limit from an upload that is still under way.
func (*stallGuard) SetDeadline(time.Time) error { return nil }

func (g *stallGuard) Read(p []byte) (int, error) {
	g.mu.Lock()
	if g.receiving {
		var deadline time.Time
		if g.timeout > 0 {
			deadline = time.Now().Add(g.timeout)
		}
		g.limitReads(deadline)
	}
	g.mu.Unlock()
	for {
		n, err := g.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) || !g.putOff() {
			return n, err
		}
	}
}

// Write takes the deadline for a time to look at the client's progress. The kernel
// wakes a writer only when a third of its buffer is free, which can be a megabyte.
func (g *stallGuard) Write(p []byte) (int, error) {
	var written, queued int
	var moved time.Time
	for g.stalled == nil {
		n, err := g.Conn.Write(p[written:])
		written += n
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		before := queued
		queued = unacknowledged(g.Conn)
		if moved.IsZero() || n > 0 || queued != before {
			moved = time.Now()
		} else if time.Since(moved) >= g.timeout {
			g.stalled = err
		}
		g.scheduleCheck()
	}
	return written, g.stalled
}

func (g *stallGuard) scheduleCheck() {
	_ = g.Conn.SetWriteDeadline(time.Now().Add(g.timeout / 8)) // on a closed connection the write fails too
}

func (g *stallGuard) CloseWrite() error { return closeWrite(g.Conn) }

// closeWrite tells the peer that no more will be sent, and leaves it free to send.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
