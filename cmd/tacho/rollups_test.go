package main

import (
	"bytes"
	"database/sql"
	"os"
	"testing"

	"tacho/proxy/proxytest"
)

// backlogHours each get enough requests to be rolled up. They lie in one day.
const backlogHours = 16

// A backlog is a database of format 4 with many requests, and so without rollups.
type backlog struct {
	*user
	// figures are those of a report from the rows alone.
	figures string
}

func newBacklog(t *testing.T) *backlog {
	b := &backlog{user: newPlainUser(t)}
	b.write("tacho.db", string(must(os.ReadFile("../../testdata/formats/4.db"))))
	db := b.open()
	must(db.Exec(`WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < 600 * ?)
		INSERT INTO requests (id, started_at, upstream, client, model, api, outcome, latency_ms, completion_tokens)
		SELECT 'backlog-' || i, (unixepoch('2026-03-03') + 6 * i) * 1000000, 'default', 'client-' || (i % 5), 'm',
			'chat', 'ok', 100 + i * i % 20011, 1 + i * i % 997 FROM n`, backlogHours))
	db.Close()
	b.figures = b.reportFigures()
	return b
}

func (b *backlog) open() *sql.DB {
	db := must(sql.Open("sqlite", b.path("tacho.db")+"?_pragma=busy_timeout(9000)"))
	b.t.Cleanup(func() { db.Close() })
	return db
}

func (b *backlog) reportFigures() string {
	b.t.Helper()
	report := b.report("--from", "2026-03-02", "--to", "2026-03-09")
	check(b.t, report, `{"totals.requests":%d}`, 600*backlogHours)
	return report.Get("[totals,capped,latency,utilization]").Raw
}

func (b *backlog) checkFigures(when string) {
	b.t.Helper()
	if got := b.reportFigures(); got != b.figures {
		b.t.Errorf("%s, the report has\n%s\nand not\n%s", when, got, b.figures)
	}
}

// rollupsMade is 0 while their table is missing.
func rollupsMade(db *sql.DB) (n int) {
	db.QueryRow("SELECT count(*) FROM rollups WHERE claim IS NULL").Scan(&n)
	return n
}

func TestKillsWhileRollingUpChangeNoReport(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	db := b.open()
	_, upstream := simulate(t, proxytest.Options{})
	// This migrates the file, so that each `serve` can begin to roll up at once.
	b.run("import", os.DevNull)
	must(db.Exec("DELETE FROM rollups"))
	for _, made := range []int{1, backlogHours / 2, backlogHours + 1} {
		s := b.serve(upstream)
		s.await(t, "more is rolled up", func() bool { return rollupsMade(db) >= made })
		s.signal(os.Kill)
		b.checkFigures("after a kill")
	}
}

func TestServeRecordsWithoutItsRollupsAndMakesThemAgain(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	db := b.open()
	_, upstream := simulate(t, proxytest.Options{})
	b.run("import", os.DevNull)
	must(db.Exec("UPDATE rollups SET main = zeroblob(99)"))
	b.checkFigures("with garbled rollups")

	s := b.serve(upstream)
	s.await(t, "they are made again", func() bool {
		var sound int
		db.QueryRow("SELECT count(*) FROM rollups WHERE main != zeroblob(99)").Scan(&sound)
		return sound == backlogHours+1
	})
	b.checkFigures("with new rollups")

	must(db.Exec("DROP TABLE rollups"))
	b.checkFigures("without their table")
	post(t, s.base+chatPath, script("", ""), "X-Tacho-Client", "afterwards")
	s.await(t, "the request is recorded", func() bool {
		return db.QueryRow("SELECT 1 FROM requests WHERE client = 'afterwards'").Scan(new(int)) == nil
	})
}

func TestAReadOnlyFileOfFormat4ReportsAndStaysAsItIs(t *testing.T) {
	t.Parallel()
	b := newBacklog(t)
	path := b.path("tacho.db")
	if err := os.Chmod(path, 0o400); err != nil {
		t.Fatal(err)
	}
	before := must(os.ReadFile(path))
	b.checkFigures("read-only")
	const userVersionAt = 63
	if after := must(os.ReadFile(path)); !bytes.Equal(before, after) || after[userVersionAt] != 4 {
		t.Errorf("the file changed, and has format %d", after[userVersionAt])
	}
}
