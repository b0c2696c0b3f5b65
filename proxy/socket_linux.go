package proxy

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A quietSocket reads and writes without telling Go's scheduler.
//
// The net package announces each call as one that may block. On a mostly idle
// process, which a proxy between two tokens is, that wakes the runtime's monitor
// thread, at a cost like the call's own. These sockets never block: waiting is
// still left to the poller, and so deadlines and Close work as ever. They use
// recv and send, which skip the checks that read and write make for files.
type quietSocket struct {
	net.Conn
	raw         syscall.RawConn
	read, write socketCall
}

// A socketCall is one direction's state, kept so that no use allocates.
type socketCall struct {
	mu    sync.Mutex
	trap  uintptr
	buf   []byte
	done  int
	errno syscall.Errno
	try   func(fd uintptr) bool
	// moved counts the bytes since the socket was last found silent.
	moved int
	// reset is set once the peer has aborted the connection, rather than closed it.
	reset bool
}

func quiet(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	s := &quietSocket{
		Conn:  conn,
		raw:   raw,
		read:  socketCall{trap: unix.SYS_RECVFROM},
		write: socketCall{trap: unix.SYS_SENDTO},
	}
	s.read.try = s.read.attempt
	s.write.try = s.write.attempt
	return s
}

// callSocket is one recv or send of p, which must not be empty. It does not wait.
func callSocket(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd,
			uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			return int(n), 0
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// attempt reports false to wait until the socket is ready.
func (c *socketCall) attempt(fd uintptr) bool {
	for {
		n, errno := callSocket(c.trap, fd, c.buf[c.done:])
		if errno == syscall.EAGAIN {
			return false
		}
		c.done += n
		c.errno = errno
		if errno != 0 || c.trap == unix.SYS_RECVFROM || c.done == len(c.buf) {
			return true
		}
	}
}

func (c *socketCall) run(op string, p []byte, wait func(func(uintptr) bool) error) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buf = p
	c.done = 0
	c.errno = 0
	err := wait(c.try)
	c.buf = nil
	c.moved += c.done
	if c.errno != 0 {
		c.reset = c.reset || c.errno != syscall.EPIPE // which Linux gives if a close came first
		err = &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, c.errno)}
	} else if err == nil && c.done == 0 {
		err = io.EOF
	}
	return c.done, err
}

func (s *quietSocket) Read(p []byte) (int, error) { return s.read.run("read", p, s.raw.Read) }

func (s *quietSocket) Write(p []byte) (int, error) { return s.write.run("write", p, s.raw.Write) }

func (s *quietSocket) CloseWrite() error {
	return s.Conn.(*net.TCPConn).CloseWrite() //nolint:forcetypeassert // quiet checked
}

// silent reports, without waiting, that the peer has neither closed nor sent anything.
func (s *quietSocket) silent() (silent bool) {
	err := s.raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, fd,
			uintptr(unsafe.Pointer(&one[0])), 1, syscall.MSG_PEEK, 0, 0)
		silent = errno == syscall.EAGAIN
	})
	s.write.moved = 0
	return silent && err == nil
}

// undelivered reports whether the peer provably closed before any of what was written
// since the call of silent reached it. A close acknowledges all that had arrived. A
// reset does not, so it proves nothing. No read or write may be under way.
func (s *quietSocket) undelivered() bool {
	if s.write.moved == 0 {
		return true
	}
	return !s.read.reset && !s.write.reset && unacknowledged(s) >= s.write.moved
}

// unacknowledged is how many written bytes the peer has yet to confirm, or 0 if that is unknown.
func unacknowledged(conn net.Conn) (bytes int) {
	if s, ok := conn.(*quietSocket); ok {
		// Both fail only on a closed socket.
		_ = s.raw.Control(func(fd uintptr) { bytes, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
	}
	return bytes
}
