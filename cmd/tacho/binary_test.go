package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binary is the built tacho. It has the race detector if the tests have it, so the two share one compile.
var binary string

func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "tacho-test"))
	// Some tests run it as another user.
	os.Chmod(folder, 0o755)
	binary = filepath.Join(folder, "tacho")
	status := 1
	if err := buildBinary(binary, raceDetector); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	chromium.Close()
	os.RemoveAll(folder)
	os.Exit(status)
}

func buildBinary(path string, race bool) error {
	out, err := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-o", path, ".").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building tacho: %w\n%s", err, out)
	}
	return nil
}

var buildPlainBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "plain", "tacho")
	return path, buildBinary(path, false)
})

// plainBinary is a tacho without the race detector. It may take a second compile, so it is built on first use.
func plainBinary(t testing.TB) string {
	t.Helper()
	if !raceDetector {
		return binary
	}
	path, err := buildPlainBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// watchRaces returns an environment variable, and fails the test if any process that has or inherits it meets a race.
// The detector writes a file at once, whereas its exit status is lost when a process is killed or is not our child.
func watchRaces(t testing.TB) string {
	// Unlike t.TempDir, this is within another user's reach.
	folder := must(os.MkdirTemp(filepath.Dir(binary), "races"))
	os.Chmod(folder, 0o777)
	t.Cleanup(func() {
		// Under a limit on file sizes a report is cut short, so the file alone is the evidence.
		for _, file := range must(os.ReadDir(folder)) {
			report := must(os.ReadFile(filepath.Join(folder, file.Name())))
			t.Errorf("tacho has a data race (%s):\n%s", file.Name(), report)
		}
	})
	// By default the detector sleeps for a second at each exit.
	return fmt.Sprintf("GORACE=atexit_sleep_ms=0 log_path='%s'", filepath.Join(folder, "pid"))
}

// checkOutputForRaces finds what watchRaces cannot: a race in a process that lacks its variable, or that has no
// descriptor left to open the report with.
func checkOutputForRaces(t testing.TB, output string) {
	t.Helper()
	for _, sign := range []string{"WARNING: DATA RACE", "ERROR: Can't open file: " + filepath.Dir(binary)} {
		if at := strings.Index(output, sign); at >= 0 {
			t.Errorf("tacho has a data race:\n%s", output[at:])
		}
	}
}
