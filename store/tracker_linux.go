package store

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharedMemory outlasts a process, and has room when the disks have none.
const sharedMemory = "/dev/shm"

// A tracker tells what has become of a file.
type tracker struct {
	file *os.File // nil if it could not be opened; its methods then fail
}

func track(path string) tracker {
	// O_PATH is the one kind of descriptor whose closing leaves SQLite's locks alone.
	file, _ := os.OpenFile(path, unix.O_PATH, 0)
	return tracker{file: file}
}

func (t tracker) deleted() bool {
	info, err := t.file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 0
}

// path is the file's name now, or empty.
func (t tracker) path() string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(t.file.Fd())))
	return path
}

func (t tracker) close() { _ = t.file.Close() }
