//go:build unix

package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// HeldByAnother tries to lock file.
func HeldByAnother(file *os.File) bool {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return errors.Is(err, unix.EWOULDBLOCK)
}

// Await locks file, once no other process has it locked.
func Await(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // the work is worth doing without
}
