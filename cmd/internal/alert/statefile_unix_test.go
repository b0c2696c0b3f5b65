//go:build unix

package alert

import (
	"os"
	"path/filepath"
	"testing"

	"tacho/cmd/internal/filelock"
)

func TestAStateFileThatHangsIsDoneWithout(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "alerts.json")
	holder, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	filelock.Await(holder)

	l := newLedger(path, nil)
	for range 3 {
		l.decide(func(s *state) { s.Outbox = append(s.Outbox, post{}) })
	}
	if got := len(l.current().Outbox); got != 3 {
		t.Errorf("%d of 3 changes were made", got)
	}
}
