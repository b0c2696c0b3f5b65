//go:build !linux || !cgo

package hardware

import (
	"context"
	"errors"
)

type noDriver struct{}

// NVML would read this machine's NVIDIA GPUs, but this build cannot.
func NVML() Source { return noDriver{} }

func (noDriver) read(context.Context) ([]reading, error) {
	return nil, errors.New("this build cannot load the NVIDIA driver, which takes Linux and cgo; dcgm_url works in any build")
}
