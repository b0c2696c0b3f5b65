package weekly

import (
	"io"
	"os"
	"time"

	"tacho/cmd/internal/filelock"
)

// A turn is one process's right to send a report: during a handover there are
// two. It is a lock on a file, which ends with its process and needs no clock.
// The file holds a receipt for a report that the database does not yet know of.
type turn struct {
	file *os.File // nil if it cannot be opened, and then every use of it fails
}

// takeTurn reports false while another process has the turn. Where there can be
// no lock, as on a full disk, the report is still worth sending.
func takeTurn(path string) (turn, bool) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	t := turn{file: file}
	if err == nil && filelock.HeldByAnother(file) {
		t.end()
		return turn{}, false
	}
	return t, true
}

// end may be called twice.
func (t turn) end() {
	_ = t.file.Close() // the lock ends either way
}

// receipt returns the zero time if there is none.
func (t turn) receipt() time.Time {
	text, _ := io.ReadAll(t.file) // then it does not parse
	due, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return time.Time{}
	}
	return due.Local()
}

func (t turn) writeReceipt(due time.Time) error {
	_, err := t.file.WriteAt([]byte(due.UTC().Format(time.RFC3339)), 0)
	return err
}

func (t turn) dropReceipt() {
	_ = t.file.Truncate(0) // one that stays only repeats the bookmark
}
