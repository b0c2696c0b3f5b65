//go:build unix

package handover

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func closeOnExec(fd int) { unix.CloseOnExec(fd) }

// socketFile returns a second descriptor of ln. The file that ln itself would give
// turns the socket blocking when it is passed on, under the Accept that is waiting.
func socketFile(ln net.Listener) (*os.File, error) {
	var copied int
	err := withSocket(ln, func(fd uintptr) (err error) {
		copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), ln.Addr().String()), nil
}

// listenBeside binds an address that overlaps held's. Both allow that only for
// the moment, so that a second tacho started by mistake is still refused.
func listenBeside(held net.Listener, address string) (net.Listener, error) {
	if err := withSocket(held, sharePort(1)); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		return control(socket, sharePort(1))
	}}
	ln, err := config.Listen(context.Background(), "tcp", address)
	if err == nil {
		err = withSocket(ln, sharePort(0))
	}
	return ln, errors.Join(err, withSocket(held, sharePort(0)))
}

func sharePort(on int) func(fd uintptr) error {
	return func(fd uintptr) error { return unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, on) }
}

func withSocket(ln net.Listener, use func(fd uintptr) error) error {
	socket, err := ln.(syscall.Conn).SyscallConn() //nolint:forcetypeassert // all of net's listeners are
	if err != nil {
		return err
	}
	return control(socket, use)
}

func control(socket syscall.RawConn, use func(fd uintptr) error) error {
	var failed error
	err := socket.Control(func(fd uintptr) { failed = use(fd) })
	return errors.Join(err, failed)
}
