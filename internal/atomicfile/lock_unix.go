//go:build unix

package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// hold locks the file until it is closed, or the process ends. Where that fails, so
// does removeUnlessHeld.
func hold(lock *os.File) { _ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) }

func removeUnlessHeld(path string) error {
	lock, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // nothing was written
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	return os.Remove(path)
}
