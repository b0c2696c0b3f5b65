//go:build linux && cgo

package hardware

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The parent writes an empty line to one pipe, and gets an answer on the other,
// as a line of JSON. Neither is a standard stream, which the driver may print to.
const (
	questionsFD = 3
	answersFD   = 4
)

type answer struct {
	GPUs     []reading
	Fault    string
	NoDriver bool
}

// ServeNVML is the whole work of the process that [NVMLInChild] starts. It
// returns when the parent has no more questions.
func ServeNVML() error {
	for _, fd := range []int{questionsFD, answersFD} {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
			return errors.New("this command is only for tacho itself to run")
		}
		unix.CloseOnExec(fd) // the driver may run nvidia-modprobe
	}
	// systemd and pkill signal every process of a service. The parent still wants
	// readings while its requests finish, and ends this process itself.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	if err := closeInherited(); err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/comm", []byte("nvml-sampler"), 0) // or else top calls it "exe"

	source := NVML()
	questions := bufio.NewScanner(os.NewFile(questionsFD, "questions"))
	answers := json.NewEncoder(os.NewFile(answersFD, "answers"))
	for questions.Scan() {
		gpus, err := source.read(context.Background())
		reply := answer{GPUs: gpus, NoDriver: errors.Is(err, errNoDriver)}
		if err != nil {
			reply.Fault = err.Error()
		}
		if err := answers.Encode(reply); err != nil {
			return err
		}
	}
	return questions.Err()
}

// closeInherited closes what the parent itself inherited and so passed on, such
// as a listener. A process stuck in the driver would hold its port for good.
func closeInherited() error {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= answersFD {
			continue
		}
		// Go marks all that it opens itself.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd) // it is closed even then
		}
	}
	return nil
}
