package alert

import (
	"bytes"
	"io"
	"os"
	"time"

	"tacho/cmd/internal/filelock"
	"tacho/internal/wait"
)

const (
	// diskPatience is how long a read or a write is waited for. A disk that hangs is
	// a time at which alerts matter.
	diskPatience = 2 * time.Second
	maxStateFile = 1 << 20
)

// A stateFile is edited under a lock. It is rewritten in place, which a full disk mostly allows.
// Its errors go unreported: it lies beside the database, whose writer reports that disk's faults.
type stateFile struct {
	path string
	// busy is full during an edit, so that hung ones do not pile up.
	busy chan struct{}
}

func newStateFile(path string) *stateFile {
	return &stateFile{path: path, busy: make(chan struct{}, 1)}
}

// edit calls change once, with no content if the file cannot be read in time, and stores its result if it can.
func (f *stateFile) edit(change func(content []byte) []byte) {
	select {
	case f.busy <- struct{}{}:
	default:
		change(nil)
		return
	}
	read := make(chan []byte, 1)
	changed := make(chan []byte, 1)
	defer close(changed)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { <-f.busy }()
		f.readAndWrite(read, changed)
	}()
	select {
	case content := <-read:
		changed <- change(content)
	case <-time.After(diskPatience):
		change(nil)
		return
	}
	wait.Closed(done, diskPatience)
}

func (f *stateFile) readAndWrite(read chan<- []byte, changed <-chan []byte) {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		close(read)
		return
	}
	defer file.Close() //nolint:errcheck // the lock ends either way
	filelock.Await(file)
	content, _ := io.ReadAll(io.LimitReader(file, maxStateFile)) // then it does not parse
	read <- content
	next, ok := <-changed
	if !ok || bytes.Equal(next, content) {
		return
	}
	if _, err := file.WriteAt(next, 0); err == nil {
		_ = file.Truncate(int64(len(next))) // then it does not parse
	}
}
