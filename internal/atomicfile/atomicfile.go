// Package atomicfile makes files that are whole or absent under their name, even
// after a kill, a full disk or a power cut.
//
// A file is written under a hidden name in its folder. What a killed process left
// there is removed when the next file is begun in that folder.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

const (
	prefix     = ".tacho-partial-"
	lockSuffix = ".lock"
	// journalSuffix names the file that SQLite keeps beside a database that it fills.
	journalSuffix = "-journal"
)

var partialName = regexp.MustCompile(`^(` + regexp.QuoteMeta(prefix) + `[A-Z2-7]{26,})(\.lock|-journal)?$`)

// A File is being written under a hidden name. Call Discard when done with it.
type File struct {
	*os.File
	final string
	// lock is held for as long as the file is being written. It is a file of its own,
	// as on some systems it would clash with SQLite's locks.
	lock *os.File
}

// Begin starts a file that is to be called path.
func Begin(path string, perm fs.FileMode) (*File, error) {
	folder := filepath.Dir(path)
	sweep(folder)
	partial, lock, err := claimName(folder)
	if err != nil {
		return nil, err
	}
	f := &File{final: path, lock: lock}
	f.File, err = os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		f.unlock()
		return nil, err
	}
	return f, nil
}

func claimName(folder string) (partial string, lock *os.File, err error) {
	for {
		partial = filepath.Join(folder, prefix+rand.Text())
		lock, err = os.OpenFile(partial+lockSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", nil, err
		}
		hold(lock)
		// Another process may have swept it away before it was held.
		if _, err := os.Stat(lock.Name()); !errors.Is(err, fs.ErrNotExist) {
			return partial, lock, nil
		}
		_ = lock.Close() // nothing was written to it
	}
}

// sweep ignores errors: what it cannot remove is in nobody's way.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		match := partialName.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		err := removeUnlessHeld(filepath.Join(folder, match[1]+lockSuffix))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

// Replace gives the file its name, in place of any file that has it.
func (f *File) Replace() error { return f.publish(os.Rename) }

// Add gives the file its name, or fails with [fs.ErrExist] if that is taken.
func (f *File) Add() error { return f.publish(linkOrRename) }

func (f *File) publish(name func(partial, final string) error) error {
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := name(f.Name(), f.final); err != nil {
		return err
	}
	// Not every system can sync a folder, and the file is whole or absent either way.
	if folder, err := os.Open(filepath.Dir(f.final)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

func linkOrRename(partial, final string) error {
	if os.Link(partial, final) == nil {
		return nil
	}
	if _, err := os.Lstat(final); err == nil {
		return fs.ErrExist
	}
	// FAT and many network disks have no hard links.
	return os.Rename(partial, final)
}

// Discard removes all but a file that has got its name. What it cannot remove is
// swept later.
func (f *File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
	_ = os.Remove(f.Name() + journalSuffix)
	f.unlock()
}

func (f *File) unlock() {
	_ = f.lock.Close()
	_ = os.Remove(f.lock.Name())
}
