package proxy

import (
	"errors"
	"os"
	"sync"
	"time"
)

const (
	// watchAfter spares quick requests the goroutine that watches for a hang-up.
	watchAfter = 25 * time.Millisecond
	// maxPushback is how much of a pipelined request is held while watching.
	maxPushback = 64 << 10
)

// A hangUpWatch finds out that a client has left while it waits for its reply, which
// fasthttp never checks. It does so by reading on: peeking would miss a close that
// follows pipelined bytes, or TLS's own.
//
// That takes a timer and a goroutine, so it is put off while an [eventLoop] vouches
// for the socket.
type hangUpWatch struct {
	key loopKey

	mu      sync.Mutex
	vouched bool
	hungUp  func() // nil while no request is watched
	since   time.Time
	reader  *time.Timer // nil until reading is arranged
	done    chan struct{}
}

// watch calls hungUp if the client closes its side before stopWatching is called. In
// between, nothing else may read from c.
func (c *clientConn) watch(hungUp func()) {
	// A deadline left from reading the request would end the watch unnoticed.
	_ = c.SetReadDeadline(time.Time{})
	w := &c.watching
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hungUp = hungUp
	w.since = time.Now()
	c.arrangeReading()
}

// leaveWatchToLoop has the loop vouch for c, which must not be in use yet, if it can.
func (c *clientConn) leaveWatchToLoop() {
	w := &c.watching
	w.mu.Lock()
	defer w.mu.Unlock()
	w.key, w.vouched = c.listener.loop.add(c.socket, peerHungUp, c)
}

// onEvent leaves it to reading to tell a hang-up from a request that came before it.
func (*clientConn) onEvent() (stays bool) { return false }

// onDismissal ends the loop's vouching, for this request and any later one.
func (c *clientConn) onDismissal() {
	w := &c.watching
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vouched = false
	c.arrangeReading()
}

// arrangeReading needs the watch's lock.
func (c *clientConn) arrangeReading() {
	w := &c.watching
	if w.vouched || w.hungUp == nil || w.reader != nil {
		return
	}
	hungUp := w.hungUp
	done := make(chan struct{})
	w.done = done
	w.reader = time.AfterFunc(watchAfter-time.Since(w.since), func() {
		defer close(done)
		if c.readsToEnd() {
			hungUp()
		}
	})
}

// readsToEnd reports false if it is interrupted, or can hold no more.
func (c *clientConn) readsToEnd() bool {
	buf := make([]byte, 256)
	for len(c.pushback) < maxPushback {
		n, err := c.Conn.Read(buf)
		c.pushback = append(c.pushback, buf[:n]...)
		if err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return false
}

// stopWatching returns once nothing reads from c any more.
func (c *clientConn) stopWatching() {
	w := &c.watching
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reader != nil && !w.reader.Stop() {
		c.interruptRead()
		<-w.done
		_ = c.SetReadDeadline(time.Time{})
	}
	w.hungUp = nil
	w.reader = nil
}
