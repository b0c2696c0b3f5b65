package proxy

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A closeAlarm has the kernel say when any client closes or resets its connection, so that
// one goroutine does for all of them. The zero value is ready for use.
type closeAlarm struct {
	mu    sync.Mutex
	epoll *os.File // nil until the first connection
	set   int      // its descriptor
	ended bool
	// conns is by a number of their own, as a descriptor is reused at once.
	conns map[int32]*clientConn
	last  int32
}

// add vouches for c, which must not be in use yet, if it can.
func (a *closeAlarm) add(c *clientConn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last++
	socket, ok := c.socket.(*quietSocket)
	if !ok || a.ended || a.conns[a.last] != nil || a.epoll == nil && a.start() != nil {
		return
	}
	// Errors and full hang-ups are reported unasked. Closing the socket takes it out of the set.
	event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: a.last}
	_ = socket.raw.Control(func(fd uintptr) { // it fails only on a closed socket
		c.watching.vouched = unix.EpollCtl(a.set, unix.EPOLL_CTL_ADD, int(fd), &event) == nil
	})
	c.watching.number = a.last
	a.conns[a.last] = c
}

func (a *closeAlarm) start() (err error) {
	if a.set, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	// This lets Go's poller wait for it. If it fails, so does run.
	_ = unix.SetNonblock(a.set, true)
	a.epoll = os.NewFile(uintptr(a.set), "epoll")
	a.conns = map[int32]*clientConn{}
	go a.run()
	return nil
}

func (a *closeAlarm) remove(c *clientConn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conns[c.watching.number] == c {
		delete(a.conns, c.watching.number)
	}
}

// run leaves each connection to watch for itself when it ends, for whatever reason.
func (a *closeAlarm) run() {
	if epoll, err := a.epoll.SyscallConn(); err == nil {
		_ = epoll.Read(a.ring)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
	for _, c := range a.conns {
		c.suspectHangUp()
	}
}

// ring passes on all that the kernel has to say. It reports false to wait for more.
func (a *closeAlarm) ring(set uintptr) (failed bool) {
	var events [64]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(set), events[:], 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return err != nil
		}
		for _, event := range events[:n] {
			a.mu.Lock()
			c := a.conns[event.Fd]
			a.mu.Unlock()
			if c != nil {
				c.suspectHangUp()
			}
		}
	}
}

func (a *closeAlarm) close() {
	a.mu.Lock()
	a.ended = true
	epoll := a.epoll
	a.mu.Unlock()
	if epoll != nil {
		_ = epoll.Close() // it holds no data
	}
}
