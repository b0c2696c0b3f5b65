//go:build !linux

package postgrestest

import "os/exec"

// Elsewhere than on Linux, a server runs as the caller and ends only when it is closed.
func confine(*exec.Cmd) {}

func handOver(...string) error { return nil }
