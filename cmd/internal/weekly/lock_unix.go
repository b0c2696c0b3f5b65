//go:build unix

package weekly

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockedByAnother tries to lock file until it is closed.
func lockedByAnother(file *os.File) bool {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return errors.Is(err, unix.EWOULDBLOCK)
}
