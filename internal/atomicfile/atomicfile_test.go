package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func begin(t *testing.T, path, content string) *File {
	t.Helper()
	f, err := Begin(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.WriteString(content); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestOnlyAbandonedFilesAreSweptAndAddNeverReplaces(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	killed := begin(t, filepath.Join(folder, "other"), "half")
	killed.Close()
	killed.lock.Close()

	first := begin(t, path, "first")
	second := begin(t, path, "second")
	if err := first.Add(); err != nil {
		t.Errorf("the first: %v", err)
	}
	if err := second.Add(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second: %v", err)
	}
	first.Discard()
	second.Discard()
	content, _ := os.ReadFile(path)
	left, _ := os.ReadDir(folder)
	if string(content) != "first" || len(left) != 1 {
		t.Errorf("it holds %q, among %v", content, left)
	}
}
