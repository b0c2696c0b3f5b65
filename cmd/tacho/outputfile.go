package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tacho/internal/atomicfile"
)

func buffered(w io.Writer, produce func(io.Writer) error) error {
	b := bufio.NewWriterSize(w, 64<<10)
	if err := produce(b); err != nil {
		return err
	}
	return b.Flush()
}

// isStream reports whether path must be written to, not replaced: a pipe, a device,
// or a link to an open descriptor or to nothing.
func isStream(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return false
	}
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() {
		return true
	}
	return strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")
}

func writeStream(path string, produce func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	err = buffered(f, produce)
	return errors.Join(err, f.Close())
}

// writeFile replaces path only once produce has succeeded, so that a failure
// does not cost last week's file. A link stays, and its target is replaced.
func writeFile(path string, produce func(io.Writer) error) error {
	if isStream(path) {
		return writeStream(path, produce)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	perm := os.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		// A file that was made private stays so.
		perm = old.Mode().Perm()
	}
	f, err := atomicfile.Begin(path, perm)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; check that its folder exists and is writable", path, errors.Unwrap(err))
	}
	defer f.Discard()
	err = buffered(f, produce)
	if err == nil {
		err = f.Replace()
	}
	if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Path == f.Name() {
		return fmt.Errorf("cannot write %s: %w; check the disk and its free space", path, failure.Err)
	}
	return err
}
