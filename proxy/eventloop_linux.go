package proxy

import (
	"maps"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An eventLoop has one goroutine wait for many sockets, in an epoll set of its own. It only ever
// saves work: a member that it refuses or dismisses goes on by itself. The zero value is ready for use.
type eventLoop struct {
	mu      sync.Mutex
	epoll   *os.File // nil until the first member
	set     int      // its descriptor
	ended   bool
	members map[loopKey]membership
	last    loopKey
}

type membership struct {
	socket  int // its descriptor
	awaited socketEvent
	member  loopMember
}

// add has member told of each such event on conn, if it can. That may start before add returns.
func (l *eventLoop) add(conn net.Conn, awaited socketEvent, member loopMember) (key loopKey, added bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = max(l.last+1, 1) // so that the zero key is nobody's, even after an overflow
	socket, ok := conn.(*quietSocket)
	_, taken := l.members[l.last]
	if !ok || taken || l.ended || l.epoll == nil && l.start() != nil {
		return 0, false
	}
	// Errors and full hang-ups are reported unasked.
	event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(l.last)}
	if awaited == readable {
		event.Events = unix.EPOLLIN
	}
	m := membership{awaited: awaited, member: member}
	_ = socket.raw.Control(func(fd uintptr) { // it fails only on a closed socket
		m.socket = int(fd)
		added = unix.EpollCtl(l.set, unix.EPOLL_CTL_ADD, m.socket, &event) == nil
	})
	if !added {
		return 0, false
	}
	l.members[l.last] = m
	return l.last, true
}

func (l *eventLoop) start() (err error) {
	if l.set, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	// This lets Go's poller wait for it. If it fails, so does run.
	_ = unix.SetNonblock(l.set, true)
	l.epoll = os.NewFile(uintptr(l.set), "epoll")
	l.members = map[loopKey]membership{}
	go l.run()
	return nil
}

// remove does not wait for a call of the member that is under way.
func (l *eventLoop) remove(key loopKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A hang-up does not repeat, and its descriptor may be another's by now. It leaves the set with its socket.
	if m, ok := l.members[key]; ok && m.awaited == readable && !l.ended {
		_ = unix.EpollCtl(l.set, unix.EPOLL_CTL_DEL, m.socket, nil) // it is open, and in the set
	}
	delete(l.members, key)
}

// run dismisses every member when it ends, for whatever reason.
func (l *eventLoop) run() {
	if epoll, err := l.epoll.SyscallConn(); err == nil {
		_ = epoll.Read(l.dispatchAll)
	}
	l.mu.Lock()
	l.ended = true
	left := maps.Clone(l.members)
	l.mu.Unlock()
	for _, m := range left {
		m.member.onDismissal()
	}
}

// dispatchAll passes on all that the kernel has to say. It reports false to wait for more.
func (l *eventLoop) dispatchAll(set uintptr) (stop bool) {
	var events [64]unix.EpollEvent
	for {
		// It does not wait, so the scheduler need not know: see quietSocket.
		n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, set,
			uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
		if errno != 0 || n == 0 {
			return errno != 0
		}
		for _, event := range events[:n] {
			if !l.dispatch(loopKey(event.Fd)) {
				return true
			}
		}
	}
}

// dispatch reports false once the loop has ended.
func (l *eventLoop) dispatch(key loopKey) (running bool) {
	l.mu.Lock()
	m, ok := l.members[key]
	running = !l.ended
	l.mu.Unlock()
	if running && ok && !m.member.onEvent() {
		l.remove(key)
		m.member.onDismissal()
	}
	return running
}

func (l *eventLoop) close() {
	l.mu.Lock()
	l.ended = true
	epoll := l.epoll
	l.mu.Unlock()
	if epoll != nil {
		_ = epoll.Close() // it holds no data
	}
}
