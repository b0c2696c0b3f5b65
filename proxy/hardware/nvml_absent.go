//go:build !linux || !cgo

package hardware

import (
	"context"
	"errors"
)

var errNoNVML = errors.New(
	"this build cannot load the NVIDIA driver, which takes Linux and cgo; dcgm_url works in any build")

type noDriver struct{}

// NVML would read this machine's NVIDIA GPUs, but this build cannot.
func NVML() Source { return noDriver{} }

// NVMLInChild would read them in a child process, but this build cannot.
func NVMLInChild(...string) Source { return noDriver{} }

// ServeNVML would be that child.
func ServeNVML() error { return errNoNVML }

func (noDriver) read(context.Context) ([]reading, error) { return nil, errNoNVML }
