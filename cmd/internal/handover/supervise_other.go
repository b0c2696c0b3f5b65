//go:build !linux

package handover

import (
	"context"
	"errors"
	"syscall"
)

func successorAttributes() *syscall.SysProcAttr { return nil }

func supervised() bool { return false }

// Supervise needs Linux.
func (p *Process) Supervise(context.Context) (int, error) {
	return 0, errors.New("keep_pid needs Linux; remove it")
}
