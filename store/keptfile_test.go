package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKeepingAFileSweepsWhatAKilledProcessLeft(t *testing.T) {
	folder := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(folder, ".tacho-partial-"+strings.Repeat("A", 26)), []byte("cut"), 0o600))
	succeed(t, writeKept(filepath.Join(folder, "kept"), &batch{}, keptHeader{Format: keptFormat}))
	if left := must(os.ReadDir(folder)); len(left) != 1 || left[0].Name() != "kept" {
		t.Errorf("the folder holds %v, want only the kept file", left)
	}
}
