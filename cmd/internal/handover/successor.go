package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	// startWithin is how long a successor may take. It needs about a second, as it
	// waits for neither the database nor the upstream.
	startWithin = 30 * time.Second
	// stopWithin is how long one that is called off may finish what it has accepted.
	stopWithin = time.Minute
	// maxAnswer bounds the reason that a successor gives for not starting.
	maxAnswer = 4 << 10
	// maxState keeps the variable under Linux's 128 KiB, past which no successor would start.
	maxState = 96 << 10
)

// HandOver starts the successor, and returns it once it serves on every port.
// The caller should then stop accepting. After an error, nothing has changed.
// If ctx ends first, the successor is stopped.
func (p *Process) HandOver(ctx context.Context, state State) (*os.Process, error) {
	notify(daemon.SdNotifyReloading)
	successor, err := p.awaitSuccessor(ctx, state)
	if err != nil {
		notify(daemon.SdNotifyReady, failedStatus)
		return nil, err
	}
	notify(daemon.SdNotifyReady, servingStatus, mainPID+strconv.Itoa(successor.Pid))
	return successor, nil
}

func (p *Process) awaitSuccessor(ctx context.Context, state State) (*os.Process, error) {
	cmd, answers, err := p.startSuccessor(state)
	if err != nil {
		return nil, err
	}
	defer answers.Close() //nolint:errcheck // it was only read
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	ctx, cancel := context.WithTimeoutCause(ctx, startWithin, fmt.Errorf("it did not serve within %v", startWithin))
	defer cancel()
	stopWaiting := context.AfterFunc(ctx, func() { _ = answers.Close() })
	answer, _ := io.ReadAll(io.LimitReader(answers, maxAnswer)) // what did arrive tells
	switch {
	case !stopWaiting():
		callOff(cmd.Process)
		return nil, context.Cause(ctx)
	case string(answer) == readyMessage:
		return cmd.Process, nil
	case len(answer) > 0:
		return nil, errors.New(string(answer))
	}
	select {
	case err = <-exited:
	case <-ctx.Done():
		callOff(cmd.Process)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s ended before it served: %w", p.program, exit)
	}
	return nil, fmt.Errorf("%s ended before it served", p.program)
}

// startSuccessor returns the running successor, and the pipe that it answers on.
func (p *Process) startSuccessor(state State) (*exec.Cmd, *os.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(state.Alerts) > maxState {
		state = State{}
	}
	described, err := json.Marshal(manifest{Ports: p.open, State: state})
	if err != nil {
		return nil, nil, err
	}
	cmd := p.command(variable + "=" + string(described))
	cmd.SysProcAttr = successorAttributes()
	defer func() {
		for _, file := range cmd.ExtraFiles {
			_ = file.Close() // the successor has its own descriptors
		}
	}()
	answers, answering, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd.ExtraFiles = []*os.File{answering}
	for _, port := range p.open {
		file, err := socketFile(port.listener)
		if err != nil {
			return nil, nil, errors.Join(err, answers.Close())
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, answers.Close())
	}
	return cmd, answers, nil
}

// command is this process's own command line, with more variables.
func (p *Process) command(variables ...string) *exec.Cmd {
	return &exec.Cmd{
		Path:   p.program,
		Args:   os.Args,
		Env:    append(os.Environ(), variables...),
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	}
}

// callOff stops a successor gently, as it may have accepted requests already.
func callOff(successor *os.Process) {
	// These fail only if it has ended.
	_ = successor.Signal(syscall.SIGTERM)
	time.AfterFunc(stopWithin, func() { _ = successor.Kill() })
}
