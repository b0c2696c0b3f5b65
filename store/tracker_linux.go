package store

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharedMemory outlasts a process, and has room when the disks have none.
const sharedMemory = "/dev/shm"

// A tracker tells what has become of a file, and keeps its inode from being reused.
type tracker struct {
	file *os.File // nil if it could not be opened; its methods then fail
}

func track(path string) tracker {
	// O_PATH is the one kind of descriptor whose closing leaves SQLite's locks alone.
	file, _ := os.OpenFile(path, unix.O_PATH, 0)
	return tracker{file: file}
}

func (t tracker) stat() (fs.FileInfo, error) { return t.file.Stat() }

// canGrowTo is false if the file's disk is known to lack the room.
func (t tracker) canGrowTo(size int64) bool {
	var disk unix.Statfs_t
	info, err := t.stat()
	if err != nil || unix.Fstatfs(int(t.file.Fd()), &disk) != nil || disk.Blocks == 0 {
		return true
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	growth := max(size-info.Size(), 0)
	return uint64(growth) <= free*uint64(disk.Bsize)
}

func (t tracker) deleted() bool {
	info, err := t.stat()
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
