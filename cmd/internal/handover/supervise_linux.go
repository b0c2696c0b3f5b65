package handover

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

// successorAttributes makes the successor a child of the service manager, if there
// is one. As a child of this process, which may stay for hours, it could crash
// without the manager hearing of it.
func successorAttributes() *syscall.SysProcAttr {
	if os.Getenv(notifyVariable) == "" {
		return nil
	}
	return &syscall.SysProcAttr{Cloneflags: unix.CLONE_PARENT}
}

// supervisorPrefix starts the name of a supervisor's socket, an abstract one.
const supervisorPrefix = "@tacho-supervisor-"

// supervised reports whether this process runs under [Process.Supervise].
func supervised() bool { return strings.HasPrefix(os.Getenv(notifyVariable), supervisorPrefix) }

// A supervisor is the least of a service manager: it knows which process serves.
type supervisor struct {
	socket int
	// group holds every process of the line, and serving is the latest.
	group, serving int
	// ready is set once the first process has spoken. Before, SIGHUP could kill it.
	ready    bool
	stopping bool
	// status is serving's exit status, once it has ended.
	status int
}

// Supervise runs the program again as a child, and stays for as long as that or a
// successor runs. It passes signals on, and returns the last one's exit status.
// It is for where the end of the first process would end them all, as in a container.
func (p *Process) Supervise(ctx context.Context) (int, error) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGCHLD)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return 0, nil // it was told to stop before it listened
	}
	name := supervisorPrefix + rand.Text()
	socket, err := listenForNotices(name)
	if err != nil {
		return 0, fmt.Errorf("keep_pid: %w", err)
	}
	defer unix.Close(socket) //nolint:errcheck // it was only read

	cmd := p.command(notifyVariable + "=" + name)
	// In a group of its own it gets Ctrl-C once, from here, and not from the terminal too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	notify(daemon.SdNotifyReady, servingStatus)
	s := &supervisor{socket: socket, group: cmd.Process.Pid, serving: cmd.Process.Pid}
	return s.run(signals), nil
}

// listenForNotices returns a socket on which each message names its sender.
func listenForNotices(name string) (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return 0, err
	}
	return socket, unix.Bind(socket, &unix.SockaddrUnix{Name: name})
}

// run ignores Kill's errors: they say that the process has ended, as SIGCHLD will.
func (s *supervisor) run(signals <-chan os.Signal) int {
	for {
		received := (<-signals).(syscall.Signal) //nolint:forcetypeassert // there is no other kind
		switch received {
		case unix.SIGCHLD:
			if !s.reap() {
				return s.status
			}
		case unix.SIGHUP:
			s.readNotices()
			if s.serving != 0 && s.ready {
				_ = unix.Kill(s.serving, received)
			}
		default:
			s.stopping = true
			_ = unix.Kill(-s.group, received)
		}
	}
}

// reap collects the children that have ended, and reports whether to go on.
func (s *supervisor) reap() bool {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			// Children outside the group, such as one stuck in the GPU's driver, are not waited for.
			return unix.Waitid(unix.P_PGID, s.group, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
		}
		// A process names its successor before it leaves.
		s.readNotices()
		if pid == s.serving {
			s.ended(status)
		}
	}
}

// ended takes the end of the process that served.
func (s *supervisor) ended(status unix.WaitStatus) {
	s.serving = 0
	s.status = status.ExitStatus()
	if status.Signaled() {
		s.status = 128 + int(status.Signal()) // as a shell gives it
	}
	// Earlier ones may still be finishing streams. A second signal would deny them their grace.
	if !s.stopping {
		_ = unix.Kill(-s.group, unix.SIGTERM)
	}
}

// readNotices takes in the messages that have arrived. Anyone can write to the
// socket, so only the process that serves is believed.
func (s *supervisor) readNotices() {
	message := make([]byte, 1024)
	sender := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	for {
		n, senderSize, _, _, err := unix.Recvmsg(s.socket, message, sender, 0)
		if err != nil {
			return
		}
		if s.serving == 0 || senderPID(sender[:senderSize]) != s.serving {
			continue
		}
		s.ready = true
		for line := range strings.SplitSeq(string(message[:n]), "\n") {
			if pid, ok := strings.CutPrefix(line, mainPID); ok {
				s.serving, _ = strconv.Atoi(pid) // HandOver wrote it
			}
		}
	}
}

// senderPID returns 0 if the control message names nobody.
func senderPID(control []byte) int {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return 0
	}
	credentials, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil {
		return 0
	}
	return int(credentials.Pid)
}
