package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tacho/store/record"
)

// seededWithTies has n requests, numbered in order of time. Some moments span pages.
func seededWithTies(t *testing.T, path string, n int) *DB {
	db := must(Create(t.Context(), path))
	t.Cleanup(func() { db.Close() })
	must(db.sql.Exec(`WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
		INSERT INTO requests (id, started_at, latency_ms) SELECT i, iif(i < 1100, 1, i / 7), 1 FROM n`, n))
	return db
}

func TestPagesRepeatAndSkipNothingAndPinNothing(t *testing.T) {
	const n = 4 * pageRows
	path, copied := tempPath(t), tempPath(t)
	writer := seededWithTies(t, path, n)
	if err := writer.Backup(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	db, set := open(t, path), must(OpenSet(t.Context(), path, copied))
	defer set.Close()
	type scan func(context.Context, record.Span, func(*record.Request) error, ...string) error
	for i, scan := range []scan{db.Requests, db.Latest, set.Requests, set.Latest} {
		var ids []string
		err := scan(t.Context(), record.AllTime(), func(r *record.Request) error {
			ids = append(ids, r.ID)
			if len(ids) != 10 {
				return nil
			}
			must(writer.sql.Exec("INSERT INTO requests (id, started_at, latency_ms) VALUES ('late', 200, 1)"))
			var busy, frames, moved int
			err := writer.sql.QueryRow("PRAGMA wal_checkpoint(PASSIVE)").Scan(&busy, &frames, &moved)
			if frames == 0 || moved != frames {
				t.Errorf("scan %d: %d of %d frames could be checkpointed", i, moved, frames)
			}
			return err
		}, "id")
		if i%2 == 1 {
			slices.Reverse(ids)
		}
		if err != nil || len(ids) != n {
			t.Fatalf("scan %d: %d rows, %v", i, len(ids), err)
		}
		for place, id := range ids {
			if id != fmt.Sprint(place) {
				t.Fatalf("scan %d: row %d is %s", i, place, id)
			}
		}
		must(writer.sql.Exec("DELETE FROM requests WHERE id = 'late'"))
	}
}

func TestAnOlderFormatIsReadAndBackedUpInPlace(t *testing.T) {
	path, copied := tempPath(t), tempPath(t)
	seededWithTies(t, path, 2*pageRows)
	next := append(migrations(), `ALTER TABLE requests ADD later TEXT; ALTER TABLE uptime ADD later DEFAULT 7;
		ALTER TABLE traits ADD later; CREATE TABLE more (a)`)
	db := must(openReader(t.Context(), &readConnector{path: path, steps: next}))
	defer db.Close()
	var unknown int
	err := db.sql.QueryRow("SELECT count(*) FROM requests LEFT JOIN more WHERE later IS NULL").Scan(&unknown)
	if err != nil || unknown != 2*pageRows {
		t.Errorf("%d rows, %v", unknown, err)
	}
	must(db.Facts(t.Context(), record.AllTime()))
	if err := db.Backup(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	if len(requests(t, db)) != 2*pageRows || len(requests(t, open(t, copied))) != 2*pageRows {
		t.Error("rows are missing")
	}
}

func TestAnUnlockedReadIsVoidOnceAWriterStarts(t *testing.T) {
	path := tempPath(t)
	seededWithTies(t, path, 10).Close()
	c := &readConnector{path: path, steps: migrations()}
	conn := must(c.openUnlocked(t.Context())).(*unlockedConn)
	defer conn.Close()
	rows := must(conn.QueryContext(t.Context(), "SELECT id FROM requests", nil))
	writer := must(Create(t.Context(), path))
	defer writer.Close()
	must(writer.sql.Exec("DELETE FROM requests"))
	if err := rows.Close(); !errors.Is(err, errChanged) || conn.ResetSession(t.Context()) == nil {
		t.Errorf("the read ended with %v, or the connection is kept", err)
	}
	if _, err := c.openUnlocked(t.Context()); err == nil {
		t.Error("it read a WAL without locks beside a writer in this process")
	}
}

func TestABackupIsWholeOrAbsent(t *testing.T) {
	db, folder := seededWithTies(t, tempPath(t), 10), t.TempDir()
	to := filepath.Join(folder, "copy.db")
	ended, end := context.WithCancel(t.Context())
	end()
	if err := db.Backup(ended, to); err == nil || len(must(os.ReadDir(folder))) > 0 {
		t.Errorf("interrupted: %v, and it left %v", err, must(os.ReadDir(folder)))
	}
	if err := db.Backup(t.Context(), to); err != nil || len(must(os.ReadDir(folder))) != 1 {
		t.Errorf("%v, and it left %v", err, must(os.ReadDir(folder)))
	}
	if db.Backup(t.Context(), to) == nil {
		t.Error("it overwrote a file")
	}
}

func TestImportLocksNothingWhileItReadsAndCountsOnlyWhatIsNew(t *testing.T) {
	path := tempPath(t)
	writer := seededWithTies(t, path, 1)
	at := time.Unix(1000, 0)
	got, err := Import(t.Context(), path, func(_ context.Context, add func(*record.Request)) error {
		add(&record.Request{ID: "new", StartedAt: at, LatencyMS: record.Some(1000.0)})
		must(writer.sql.Exec("INSERT INTO requests (id, started_at, latency_ms) VALUES ('meanwhile', 1, 1)"))
		for _, id := range []string{"new", "meanwhile", "0"} {
			add(&record.Request{ID: id, StartedAt: at.Add(time.Hour), LatencyMS: record.Some(1.0)})
		}
		return nil
	})
	if err != nil || got.Added != 1 || got.Skipped != 3 {
		t.Fatalf("%+v, %v", got, err)
	}
	facts := must(writer.Facts(t.Context(), record.AllTime()))
	if facts.Requests != 3 || len(facts.Uptime) != 1 || facts.Uptime[0].Duration() != time.Second {
		t.Errorf("%+v", facts)
	}
}
