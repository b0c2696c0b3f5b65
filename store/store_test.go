package store

import (
	"bytes"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tacho/store/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// tempPath has the characters that a URI must escape.
func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "a b?#%.db") }

func newWriter(path string, queue int) *Writer {
	return NewWriter(WriterOptions{Path: path, Upstreams: []string{"default"}, Queue: queue, Log: slog.New(slog.DiscardHandler)})
}

func request(i int) *record.Request {
	return &record.Request{ID: fmt.Sprint(i), StartedAt: time.Now(), Upstream: "default", LatencyMS: record.Some(1.0)}
}

func open(t *testing.T, path string) *DB {
	t.Helper()
	db := must(Open(t.Context(), path))
	t.Cleanup(func() { db.Close() })
	return db
}

func requests(t *testing.T, db *DB) (all []record.Request) {
	t.Helper()
	if err := db.Requests(t.Context(), record.AllTime(), func(r *record.Request) error { all = append(all, *r); return nil }); err != nil {
		t.Fatal(err)
	}
	return all
}

func raw(t *testing.T, path string) *sql.DB {
	db := connect(path, nil)
	t.Cleanup(func() { db.Close() })
	return db.sql
}

func TestEveryFieldSurvivesAndUnknownStaysUnknown(t *testing.T) {
	full := &record.Request{}
	if fields, all := len(full.Fields()), reflect.TypeFor[record.Request]().NumField(); fields != all {
		t.Fatalf("Fields lists %d of %d", fields, all)
	}
	for i, f := range full.Fields() {
		switch {
		case f.Text != nil:
			*f.Text = f.Name + "'\"é"
		case f.Int != nil:
			*f.Int = record.Some(int64(i))
		case f.Real != nil:
			*f.Real = record.Some(float64(i))
		case f.Bool != nil:
			*f.Bool = record.Some(i%2 == 0)
		default:
			*f.Time = time.UnixMicro(1e15 + 1)
		}
	}
	bare := &record.Request{ID: "bare", StartedAt: time.UnixMicro(2e15), LatencyMS: record.Some(0.0)}
	path := tempPath(t)
	w := newWriter(path, 10)
	w.Request(bare)
	w.Request(full)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]record.Request{*full, *bare}, requests(t, open(t, path))); diff != "" {
		t.Error(diff)
	}
}

func TestRecordsReachTheFileWhileTheWriterRuns(t *testing.T) {
	path := tempPath(t)
	w := newWriter(path, 10)
	defer w.Close()
	w.Request(request(1))
	w.Other("default")
	db := open(t, path)
	eventually(t, "the record is written", func() bool { return len(requests(t, db)) == 1 })
	eventually(t, "the count is written", func() bool {
		return cmp.Equal(must(db.Facts(t.Context(), record.AllTime())).Counters, []record.Counters{{Upstream: "default", Other: 1}})
	})
	var mode string
	if db.sql.QueryRow("PRAGMA journal_mode").Scan(&mode); mode != "wal" {
		t.Errorf("journal mode %q", mode)
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if mode := must(os.Stat(path + suffix)).Mode().Perm(); mode != 0o600 {
			t.Errorf("%s has mode %v", suffix, mode)
		}
	}
}

func TestALockedDatabaseQueuesThenCountsWhatItLoses(t *testing.T) {
	path := tempPath(t)
	w := newWriter(path, 50)
	lock := must(raw(t, path).Begin())
	must(lock.Exec("DELETE FROM counters"))
	for i := range 80 {
		w.Request(request(i))
	}
	eventually(t, "the fault shows", func() bool { return w.Health().Fault != nil })
	if h := w.Health(); h.Queued != 50 || h.Lost != 30 || !strings.Contains(h.Fault.Error(), "lock") {
		t.Errorf("%+v", h)
	}
	lock.Rollback()
	eventually(t, "it recovers", func() bool { return w.Health() == Health{Lost: 30} })
	w.Close()
	db := open(t, path)
	if n, lost := len(requests(t, db)), must(db.Facts(t.Context(), record.AllTime())).Counters[0].Lost; n != 50 || lost != 30 {
		t.Errorf("%d stored and %d lost", n, lost)
	}
}

func TestADeletedDatabaseIsMadeAgain(t *testing.T) {
	path := tempPath(t)
	w := newWriter(path, 10)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		os.Remove(path + suffix)
	}
	w.Request(request(1))
	w.Close()
	if n := len(requests(t, open(t, path))); n != 1 {
		t.Errorf("%d records", n)
	}
}

func TestFilesThatAreNotOursToWriteStayUntouched(t *testing.T) {
	ours := func(path string) {
		w := newWriter(path, 1000)
		for i := range 500 {
			w.Request(request(i))
		}
		w.Close()
	}
	execute := func(path, statement string) {
		db := raw(t, path)
		must(db.Exec(statement))
		db.Close()
	}
	for want, prepare := range map[string]func(path string){
		"newer tacho":          func(path string) { ours(path); execute(path, "PRAGMA user_version = 999") },
		"not a tacho database": func(path string) { execute(path, "CREATE TABLE theirs (x)") },
		"not a tacho":          func(path string) { os.WriteFile(path, []byte(strings.Repeat("my thesis\n", 100)), 0o600) },
		"corrupt": func(path string) {
			ours(path)
			content := must(os.ReadFile(path))
			copy(content[4096:], bytes.Repeat([]byte{0xab}, len(content)/2))
			os.WriteFile(path, content, 0o600)
		},
	} {
		t.Run(want, func(t *testing.T) {
			path := tempPath(t)
			prepare(path)
			before := must(os.ReadFile(path))
			w := newWriter(path, 10)
			w.Request(request(-1))
			if err := w.Close(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v", err)
			}
			if !bytes.Equal(before, must(os.ReadFile(path))) {
				t.Error("the file changed")
			}
		})
	}
}

func TestReadingNeverCreatesOrMigrates(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Open(t.Context(), "none.db"); err == nil || !strings.Contains(err.Error(), must(filepath.Abs("none.db"))) {
		t.Errorf("got %v", err)
	}
	if files := must(os.ReadDir(".")); len(files) > 0 {
		t.Errorf("it made %v", files)
	}
	for version := 1; version <= len(migrations()); version++ {
		path := tempPath(t)
		old := connect(path, nil)
		if err := old.migrate(t.Context(), migrations()[:version], newKey()); err != nil {
			t.Fatal(err)
		}
		must(old.sql.Exec("INSERT INTO requests (id, started_at, latency_ms) VALUES ('a', 1, 2)"))
		old.Close()
		before := must(os.ReadFile(path))
		db := open(t, path)
		if len(requests(t, db)) != 1 || must(db.Facts(t.Context(), record.AllTime())).Requests != 1 || !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("format %d was not read whole, or was changed", version)
		}
		migrated := must(Create(t.Context(), path))
		if got := must(migrated.version(t.Context())); got != len(migrations()) || len(requests(t, migrated)) != 1 {
			t.Errorf("format %d migrated to %d", version, got)
		}
		migrated.Close()
	}
}

func TestAFailedMigrationChangesNothing(t *testing.T) {
	db := must(Create(t.Context(), tempPath(t)))
	defer db.Close()
	if err := db.migrate(t.Context(), append(migrations(), "DROP TABLE requests", "nonsense"), nil); err == nil {
		t.Fatal("no error")
	}
	if len(requests(t, db)) != 0 || must(db.version(t.Context())) != len(migrations()) {
		t.Error("it was half applied")
	}
}

func TestWritersMayStartTogetherAndShareOneHashKey(t *testing.T) {
	path := tempPath(t)
	hashes := make([]string, 4)
	var group sync.WaitGroup
	for i := range hashes {
		group.Go(func() {
			w := newWriter(path, 10)
			eventually(t, "it opens", func() bool { return w.Health().Fault == nil })
			hashes[i] = w.Hash("secret")
			w.Request(request(i))
			w.Close()
		})
	}
	group.Wait()
	other := newWriter(tempPath(t), 10)
	defer other.Close()
	if n := len(requests(t, open(t, path))); n != 4 || strings.Count(strings.Join(hashes, " "), hashes[0]) != 4 || other.Hash("secret") == hashes[0] {
		t.Errorf("%d records, hashes %v", n, hashes)
	}
}

func TestAClockStepOrASuspendIsNotUptime(t *testing.T) {
	var h heartbeat
	for _, second := range []int64{1000, 1005, 1010, 5000, 5001, 900, 920} {
		h.tick(time.Unix(second, 0))
	}
	var got [][2]int64
	for _, r := range h.runs {
		got = append(got, [2]int64{r.From.Unix(), r.To.Unix()})
	}
	if diff := cmp.Diff([][2]int64{{1000, 1010}, {5000, 5001}, {900, 920}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyChangesOfATraitAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.db")
	for _, value := range []string{"", "1", "1", "2", "", "", "1"} {
		w := NewWriter(WriterOptions{Path: path, Queue: 1, Log: slog.New(slog.DiscardHandler)})
		w.Traits(record.Traits{record.TraitVersion: value}.List(time.Now(), "u", "", record.Probed))
		w.Close()
	}
	db := must(Open(t.Context(), path))
	defer db.Close()
	var values []string
	for _, trait := range must(db.Facts(t.Context(), record.AllTime())).Traits {
		values = append(values, trait.Value)
	}
	if got := strings.Join(values, ","); got != "1,2,,1" {
		t.Errorf("kept %s", got)
	}
}

func TestWithRetentionTheFileLevelsOff(t *testing.T) {
	db := must(Create(t.Context(), tempPath(t)))
	defer db.Close()
	var pages []int
	for day := range 8 {
		at := time.Date(2026, 1, 1+day, 0, 0, 0, 0, time.UTC)
		db.Load(t.Context(), func(l *Loader) error {
			for i := range 500 {
				id := fmt.Sprintf("%d-%04d", day, i)
				l.Request(&record.Request{ID: id, StartedAt: at, LatencyMS: record.Some(1.0), SystemPrompt: id})
			}
			return nil
		})
		for must(db.prune(t.Context(), at.Add(-time.Hour), record.Span{})) {
			t.Log("another batch")
		}
		pages = append(pages, 0)
		db.sql.QueryRow("PRAGMA page_count").Scan(&pages[day])
	}
	if pages[7] > pages[2]*11/10 {
		t.Errorf("pages by day: %v", pages)
	}
}

func TestPrunedTimeStaysUnobservedWhileARunGoesOn(t *testing.T) {
	db := must(Create(t.Context(), tempPath(t)))
	defer db.Close()
	var beat heartbeat
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 4 {
		must(db.prune(t.Context(), start.Add(time.Duration(i-1)*heartbeatEvery), record.Span{}))
		beat.tick(start.Add(time.Duration(i) * heartbeatEvery))
		var b batch
		beat.moveTo(&b, []string{"default"})
		if err := db.update(t.Context(), func(tx *sql.Tx) error {
			_, err := db.insertBatch(t.Context(), tx, b.forBackend())
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	if uptime := must(db.Facts(t.Context(), record.AllTime())).Uptime; len(uptime) != 1 || uptime[0].Duration() != heartbeatEvery {
		t.Errorf("%+v", uptime)
	}
}
