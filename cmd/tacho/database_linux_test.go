package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tacho/proxy/proxytest"
)

// storedRequests counts the rows of a file, which must be sound.
func storedRequests(t *testing.T, path string) (rows int64) {
	t.Helper()
	db := must(sql.Open("sqlite", path+"?_pragma=busy_timeout(9000)"))
	defer db.Close()
	var tables int
	var verdict string
	const query = "SELECT (SELECT count(*) FROM sqlite_schema), integrity_check FROM pragma_integrity_check"
	if err := db.QueryRow(query).Scan(&tables, &verdict); err != nil || verdict != "ok" {
		t.Errorf("%s: %v %s", path, err, verdict)
	}
	// A file that was moved while it was being made has no tables yet.
	if tables == 0 {
		return 0
	}
	if err := db.QueryRow("SELECT count(*) FROM requests").Scan(&rows); err != nil {
		t.Errorf("%s: %v", path, err)
	}
	return rows
}

func TestADatabaseThatWasReadOnlyAtTheStartIsWrittenLater(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.dir = must(os.MkdirTemp("", "tacho-test"))
	t.Cleanup(func() { os.RemoveAll(u.dir) })
	_, upstream := simulate(t, proxytest.Options{})
	u.serve(upstream).stop()
	os.Chmod(u.path("tacho.db"), 0o444)
	cmd := u.serveCommand(upstream)
	if os.Geteuid() == 0 {
		const nobody = 65534
		os.Chown(u.dir, nobody, nobody)
		os.Chown(u.path("tacho.db"), nobody, nobody)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	s := startServing(t, cmd)
	for range 20 {
		post(t, s.base+chatPath, script("", ""))
	}
	s.awaitOutput(t, "not recording")
	// Its -wal and -shm were made read-only too, which nobody thinks of.
	os.Chmod(u.path("tacho.db"), 0o600)
	s.awaitOutput(t, "recording again")
	s.stop()
	if rows := storedRequests(t, u.path("tacho.db")); rows != 20 {
		t.Errorf("%d of 20 are stored", rows)
	}
}

func TestMovingTheDatabaseUnderTwoProcessesLosesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	both := []*serving{u.serve(upstream), u.serve(upstream)}
	var answered atomic.Int64
	var over atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer over.Store(true)
	for _, s := range both {
		clients.Go(func() {
			pace := time.NewTicker(5 * time.Millisecond)
			defer pace.Stop()
			for !over.Load() {
				post(t, s.base+chatPath, script("", ""), "Authorization", "Bearer one")
				answered.Add(1)
				<-pace.C
			}
		})
	}
	for i := range 6 {
		next := answered.Load() + 100
		eventually(t, "a new file is in use", func() bool {
			_, err := os.Stat(u.path("tacho.db-wal"))
			_, missing := os.Stat(u.path("tacho.db"))
			return err == nil && missing == nil && answered.Load() > next
		})
		get(t, both[i%2].ui+"/requests")
		if err := os.Rename(u.path("tacho.db"), u.path(fmt.Sprint("old", i, ".db"))); err != nil {
			t.Fatal(err)
		}
	}
	over.Store(true)
	clients.Wait()
	for _, s := range both {
		if status := s.stop(); status != 0 {
			t.Errorf("status %d", status)
		}
	}
	var rows int64
	for _, path := range must(filepath.Glob(u.path("*.db"))) {
		rows += storedRequests(t, path)
	}
	if rows != answered.Load() {
		t.Errorf("%d stored of %d answered", rows, answered.Load())
	}
}

func TestRecordsOutliveAnExitUnderALock(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	db := must(sql.Open("sqlite", u.path("tacho.db")+"?_txlock=immediate&_pragma=busy_timeout(9000)"))
	defer db.Close()
	lock := must(db.Begin())
	for range 100 {
		post(t, s.base+chatPath, script("", ""))
	}
	if status := s.stop(); status != 0 {
		t.Errorf("status %d", status)
	}
	contains(t, s.output(), "kept for the next start", "records=100")
	lock.Rollback()
	for range 2 {
		u.serve(upstream).stop()
		check(t, u.report(), `{"totals.requests":100,"totals.lost_records":0}`)
	}
}

func TestAnExitThatCanKeepNothingCountsItsLoss(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "TMPDIR="+t.TempDir())
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	s.limit(t, unix.RLIMIT_FSIZE, 1)
	for range 10 {
		post(t, s.base+chatPath, script("", ""))
	}
	if status := s.stop(); status != 1 {
		t.Errorf("status %d", status)
	}
	contains(t, s.output(), "10 records were lost")
	if left := must(filepath.Glob(u.path("*ke[ep]*"))); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
