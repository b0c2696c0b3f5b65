package store

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"tacho/store/record"
)

const (
	oneDay  = 24 * time.Hour
	oneYear = 365 * oneDay
)

// addHourly stores a request for each of the hours before end.
func addHourly(t *testing.T, path string, end time.Time, hours int) {
	changeDatabase(t, path, fmt.Sprintf(`
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %d)
		INSERT INTO requests (id, started_at, latency_ms) SELECT hex(randomblob(9)), %d - i * 3600000000, 1 FROM n`,
		hours, end.UnixMicro()))
}

// runAt is a run of a writer with 30 days' retention, whose clock starts at start.
func runAt(t *testing.T, path string, start time.Time, length time.Duration) {
	t.Helper()
	fb := &fileBackend{log: slog.New(slog.DiscardHandler), clockRead: start}
	fb.file = must(watchLive(path))
	succeed(t, fb.file.connect(t.Context(), newKeyring("")))
	defer fb.file.close()
	fb.clock = must(fb.file.loadClock(t.Context(), start))
	for passed := time.Duration(0); passed <= length; passed += 12 * time.Hour {
		now := start.Add(passed)
		beat := record.Uptime{Upstream: "default", Span: record.Span{From: now, To: now}}
		must(fb.Store(t.Context(), &Batch{Runs: []Run{{ID: start.String(), Uptime: beat}}}))
		must(fb.pruneOnce(t.Context(), now, 30*oneDay))
	}
}

func TestRetentionUnderAWrongClock(t *testing.T) {
	today := time.Date(2026, 6, 1, 0, 30, 0, 0, time.UTC)
	const month = 30 * 24 // rows
	seeded := func(t *testing.T) string {
		path := tempPath(t)
		addHourly(t, path, today.Add(-time.Minute), 1008)
		return path
	}
	t.Run("a year ahead, restarted, then corrected", func(t *testing.T) {
		path := seeded(t)
		runAt(t, path, today.Add(oneYear), 0)
		runAt(t, path, today.Add(oneYear+time.Hour), oneDay)
		expectQuery(t, path, countRequests, month-24+1)
		runAt(t, path, today.Add(oneDay), oneDay)
		expectQuery(t, path, countRequests, month-48)
		// The rows from the future do not vouch for the next wrong clock.
		runAt(t, path, today.Add(oneYear+oneDay), 0)
		expectQuery(t, path, countRequests, month-48)
	})
	t.Run("a year behind, then corrected", func(t *testing.T) {
		path := seeded(t)
		runAt(t, path, today.Add(-oneYear), oneDay)
		addHourly(t, path, today.Add(-oneYear+oneDay), 10)
		expectQuery(t, path, countRequests, 1018)
		runAt(t, path, today.Add(oneDay), 0)
		expectQuery(t, path, countRequests, month-24+10)
		runAt(t, path, today.Add(oneDay), 31*oneDay)
		expectQuery(t, path, countRequests, 0)
	})
	t.Run("a real downtime, in short runs", func(t *testing.T) {
		path := seeded(t)
		for day := range 7 {
			expectQuery(t, path, "SELECT count(*) > 0 FROM requests", true)
			runAt(t, path, today.Add(oneYear+time.Duration(3*day)*oneDay), oneDay)
		}
		expectQuery(t, path, countRequests, 0)
	})
	t.Run("a night's downtime, and a row from the future", func(t *testing.T) {
		path := seeded(t)
		addHourly(t, path, today.Add(10*oneYear), 1)
		runAt(t, path, today.Add(12*time.Hour), 0)
		expectQuery(t, path, countRequests, month-12+1)
	})
}

func TestAWriterSaysWhatRetentionHoldsBack(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	addHourly(t, path, time.Now().Add(-oneYear), 1008)
	for range 2 {
		w := startWriter(t, WriterOptions{Path: path, Retention: 90 * oneDay})
		w.awaitLog(t, "requests=1008")
		w.mustClose(t)
	}
	expectQuery(t, path, countRequests, 1008)
}

func TestAnIdleWriterPrunesOldImports(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	w := startWriter(t, WriterOptions{Path: path, Retention: time.Second})
	w.drain(t)
	addHourly(t, path, time.Now().Add(-oneYear), 10)
	eventually(t, "they are pruned", func() bool { return queryOne[int](t, path, countRequests) == 0 })
}
