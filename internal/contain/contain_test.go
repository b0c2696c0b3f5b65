package contain

import (
	"bufio"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestAPanicIsLoggedOnceWithoutItsValueOrAWait(t *testing.T) {
	// Nobody reads the log until every call has returned.
	logged, log := io.Pipe()
	logger := slog.New(slog.NewTextHandler(log, nil))
	guard := NewGuard(logger, "a test")
	for range 100 {
		if guard.Do(func() { panic("CANARY") }) {
			t.Fatal("a panic was taken for a return")
		}
	}
	if !guard.Do(func() {}) {
		t.Error("a return was taken for a panic")
	}

	lines := bufio.NewScanner(logged)
	lines.Scan()
	for _, word := range []string{"a test failed", "panic=string", "contain_test.go"} {
		if !strings.Contains(lines.Text(), word) {
			t.Errorf("%q is not in %s", word, lines.Text())
		}
	}
	if strings.Contains(lines.Text(), "CANARY") {
		t.Errorf("the value is in %s", lines.Text())
	}
	go func() {
		logger.Info("the end")
		log.Close()
	}()
	for lines.Scan() {
		if !strings.Contains(lines.Text(), "the end") {
			t.Fatalf("logged again: %s", lines.Text())
		}
	}
}
