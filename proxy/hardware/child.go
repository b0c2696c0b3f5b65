//go:build linux && cgo

package hardware

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	answerWithin = 5 * time.Second
	// Without persistence mode, the first reading waits for every GPU to wake.
	firstAnswerWithin = time.Minute
	exitWithin        = time.Second
	maxAnswer         = 1 << 20
)

var errHung = errors.New("the NVIDIA driver does not answer; tacho restarts the process that reads it")

// A child is a process that runs [ServeNVML], as its parent sees it.
type child struct {
	started time.Time
	ctx     context.Context
	dismiss context.CancelFunc // kills it, without waiting

	questions, answers *os.File
	lines              *bufio.Scanner // of answers
	patience           time.Duration

	exited chan struct{}
	state  *os.ProcessState // set once exited is closed
}

// startChild starts a child that is killed when ctx ends.
func startChild(ctx context.Context, args []string) (_ *child, err error) {
	c := &child{started: time.Now(), patience: firstAnswerWithin, exited: make(chan struct{})}
	c.ctx, c.dismiss = context.WithCancel(ctx)
	var itsQuestions, itsAnswers *os.File
	defer func() {
		closeAll(itsQuestions, itsAnswers)
		if err != nil {
			c.dismiss()
			closeAll(c.questions, c.answers)
			err = fmt.Errorf("cannot start the process that reads the NVIDIA driver: %w", err)
		}
	}()
	itsQuestions, c.questions, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	c.answers, itsAnswers, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	c.lines = bufio.NewScanner(c.answers)
	c.lines.Buffer(nil, maxAnswer)

	// An upgrade may have replaced the file under the program's own name. What
	// the driver prints goes to /dev/null.
	cmd := exec.CommandContext(c.ctx, "/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = driverEnvironment(os.Environ())
	cmd.ExtraFiles = []*os.File{itsQuestions, itsAnswers}
	// In a session of its own, the terminal's signals do not reach it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go c.run(cmd, started)
	if err := <-started; err != nil {
		return nil, err
	}
	return c, nil
}

func (c *child) run(cmd *exec.Cmd, started chan<- error) {
	// Pdeathsig follows the thread that started the child, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = cmd.Wait() // ProcessState says it all
	c.state = cmd.ProcessState
	closeAll(c.questions, c.answers)
	close(c.exited)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // it fails only if it was never opened
	}
}

// driverEnvironment keeps what the loader, the driver and the race detector read.
// It lists what may pass, since key_env can make any name a secret.
func driverEnvironment(environ []string) []string {
	kept := []string{} // nil would pass everything
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "CUDA_") || strings.Contains(name, "NVML") ||
			slices.Contains([]string{"PATH", "NVIDIA_VISIBLE_DEVICES", "GORACE"}, name) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (c *child) dismissed() bool { return c.ctx.Err() != nil }

// awaitExit waits briefly, and reports whether the process is gone.
func (c *child) awaitExit() bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(exitWithin):
		return false
	}
}

// ask has the child take one reading. After an error it must not be asked again.
func (c *child) ask() ([]reading, error) {
	if err := c.answers.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return nil, c.whySilent()
	}
	c.patience = answerWithin
	if _, err := c.questions.WriteString("\n"); err != nil || !c.lines.Scan() {
		return nil, c.whySilent()
	}
	var got answer
	err := json.Unmarshal(c.lines.Bytes(), &got)
	switch {
	case err != nil:
		return nil, errors.New("the process that reads the NVIDIA driver gave a garbled answer")
	case got.NoDriver:
		return nil, errNoDriver
	case got.Fault != "":
		return nil, errors.New(got.Fault)
	case len(got.GPUs) == 0:
		return nil, errors.New("the NVIDIA driver lists no GPU; try nvidia-smi")
	}
	return got.GPUs, nil
}

func (c *child) whySilent() error {
	if errors.Is(c.lines.Err(), os.ErrDeadlineExceeded) || !c.awaitExit() {
		return errHung
	}
	return fmt.Errorf("the process that reads the NVIDIA driver crashed (%s); tacho restarts it", c.state)
}
