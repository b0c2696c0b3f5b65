package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// SQLite finds a database's sidecars by name alone. A file that takes the name of
// one that was moved away would read that one's pages as its own.
const (
	walSuffix = "-wal"
	shmSuffix = "-shm"
	// orphanSuffix is for a WAL whose database has gone. It may hold the only copy of
	// that database's last rows.
	orphanSuffix = "-wal.orphan"
)

// prepareFile makes sure that there is a file at path, with no sidecars but its own.
// It opens no existing file: closing it would drop SQLite's locks.
func prepareFile(path string) error {
	unlock := lockFolder(filepath.Dir(path))
	defer unlock()
	if file, err := os.Stat(path); err == nil {
		unprotectSidecars(path, file)
		return nil
	}
	// If these fail, so does creating the file.
	orphanWAL(path)
	_ = os.Remove(path + shmSuffix)

	// SQLite would make the file readable by all, and its WAL likewise.
	err := createPrivate(path)
	switch {
	case err == nil, errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, syscall.ENOSPC):
		return errorOfKind(ErrDisk, "cannot create the database: %w; check the disk's free space", err)
	}
	return errorOfKind(ErrUnwritable,
		"cannot create the database: %w; check that its folder exists and is writable, or choose another with --db",
		err)
}

// orphanWAL frees the name of path's WAL, and replaces no earlier orphan that holds
// anything. An empty WAL is kept too: a writer may have yet to notice the move.
func orphanWAL(path string) {
	orphan := path + orphanSuffix
	for n := 2; hasContent(orphan); n++ {
		orphan = path + orphanSuffix + strconv.Itoa(n)
	}
	_ = os.Rename(path+walSuffix, orphan)
}

// unprotectSidecars mends those that were made while the database was read-only.
// They took its mode, and would keep it read-only after a chmod.
func unprotectSidecars(path string, file fs.FileInfo) {
	const ownerWrites = 0o200
	if file.Mode()&ownerWrites == 0 {
		return
	}
	for _, suffix := range []string{walSuffix, shmSuffix} {
		sidecar, err := os.Lstat(path + suffix)
		if err == nil && sidecar.Mode().IsRegular() && sidecar.Mode()&ownerWrites == 0 {
			_ = os.Chmod(path+suffix, file.Mode().Perm()) // else the write says what is wrong
		}
	}
}

// isAt reports whether path leads to file.
func isAt(file fs.FileInfo, path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(file, now)
}

func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
