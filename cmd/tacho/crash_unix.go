//go:build unix

package main

import (
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// crashBySignal makes a panic or a fatal error end the process by SIGABRT. Go would
// exit with 2, which tells a supervisor that the settings are wrong and that a
// restart is no use.
func crashBySignal() {
	debug.SetTraceback("crash")
	// A core dump would hold prompts and keys. Lowering a limit cannot fail.
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
}
