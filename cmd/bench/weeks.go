package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed week.sql
var weekScript string

// weekStart is within a slot, as the start of "the last 7 days" is.
const weekStart = "2026-03-02T13:37:20Z"

// weeks makes databases that each hold a week of requests. That takes minutes, so they
// are kept in a folder, and used again.
type weeks struct {
	folder         string
	release, tacho string
}

// keep returns the path of a file, which create first makes under another name if it is missing.
func (w weeks) keep(name string, create func(path string) error) (string, error) {
	path := filepath.Join(w.folder, name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	fmt.Fprintln(os.Stderr, "Making", path)
	scratch, err := os.MkdirTemp(w.folder, "making")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := create(filepath.Join(scratch, name)); err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(scratch, name), path)
}

// ofRelease is in the release's format.
func (w weeks) ofRelease(requests int) (string, error) {
	return w.keep(fmt.Sprintf("%d-release.db", requests), func(path string) error {
		if _, err := costOf(importNothing(w.release, path)); err != nil {
			return err
		}
		return fillWeek(path, requests, 0)
	})
}

// fillWeek adds that many requests to an empty database, with ids from first on.
func fillWeek(path string, requests, first int) error {
	start, _ := time.Parse(time.RFC3339, weekStart) // a constant
	fill := exec.Command("sqlite3", "-bail", "-cmd", fmt.Sprint(".param set @requests ", requests),
		"-cmd", fmt.Sprint(".param set @first ", first),
		"-cmd", fmt.Sprint(".param set @start ", start.UnixMicro()), path)
	fill.Stdin = strings.NewReader(weekScript)
	_, err := costOf(fill)
	return err
}

// rolledUp has the same rows, in today's format and with their rollups.
func (w weeks) rolledUp(requests int) (string, error) {
	path, err := w.keep(fmt.Sprintf("%d.db", requests), func(path string) error { return w.copyTo(path, requests) })
	if err != nil {
		return "", err
	}
	_, err = costOf(importNothing(w.tacho, path))
	return path, err
}

func (w weeks) copyTo(path string, requests int) error {
	original, err := w.ofRelease(requests)
	if err == nil {
		_, err = costOf(exec.Command("cp", original, path))
	}
	return err
}

func (w weeks) parquet(requests int) (string, error) {
	return w.keep(fmt.Sprintf("%d.parquet", requests), func(path string) error {
		original, err := w.ofRelease(requests)
		if err == nil {
			_, err = costOf(exec.Command(w.tacho, "export", "--db", original, "--out", path))
		}
		return err
	})
}

// importNothing creates or migrates a database, and makes the rollups that it lacks.
func importNothing(tacho, db string) *exec.Cmd {
	return exec.Command(tacho, "import", "--db", db, os.DevNull)
}
