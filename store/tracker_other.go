//go:build !linux

package store

const sharedMemory = ""

// A tracker knows nothing here: closing a descriptor would drop SQLite's locks.
type tracker struct{}

func track(string) tracker { return tracker{} }

func (tracker) deleted() bool { return false }
func (tracker) path() string  { return "" }
func (tracker) close()        {}
