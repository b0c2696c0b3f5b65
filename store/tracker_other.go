//go:build !linux

package store

import (
	"errors"
	"io/fs"
)

const sharedMemory = ""

// A tracker knows nothing here: closing a descriptor would drop SQLite's locks.
type tracker struct{}

func track(string) tracker { return tracker{} }

func (tracker) stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

func (tracker) canGrowTo(int64) bool { return true }
func (tracker) deleted() bool        { return false }
func (tracker) path() string         { return "" }
func (tracker) close()               {}
