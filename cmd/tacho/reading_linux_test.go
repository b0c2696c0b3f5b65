package main

import (
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tacho/proxy/proxytest"
)

// seedRequests returns a connection that keeps n new requests in the WAL while it is open.
func (u *user) seedRequests(n int) *sql.DB {
	u.run("note", "this makes the database")
	db := must(sql.Open("sqlite", u.path("tacho.db")+"?_pragma=wal_autocheckpoint(0)"))
	u.t.Cleanup(func() { db.Close() })
	must(db.Exec(`WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO requests (id, started_at, latency_ms) SELECT i, (unixepoch() - 60) * 1000000, 1 FROM n`, n))
	return db
}

func TestAWaitingImportLocksNothingAndHearsCtrlC(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	cmd := u.command("import", "-")
	input := must(cmd.StdinPipe())
	importing := start(t, cmd)
	// This is more than a pipe holds, so the import has begun to read when it returns.
	must(io.WriteString(input, line("imported", "")+strings.Repeat("\n", 1<<20)))
	post(t, s.base+chatPath, script("", ""), "X-Tacho-Client", "meanwhile")
	u.recordOf(t, "meanwhile")
	if status := importing.signal(os.Interrupt); status != 1 || len(u.records()) != 1 {
		t.Errorf("status %d, with %d records", status, len(u.records()))
	}
	contains(t, importing.output(), "Nothing was imported")
}

func TestAPausedExportPinsNothingAndHearsCtrlC(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	db := u.seedRequests(2000)
	if err := unix.Mkfifo(u.path("pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	exporting := start(t, u.command("export", "--out", "pipe"))
	pipe := must(os.Open(u.path("pipe")))
	defer pipe.Close()
	must(pipe.Read(make([]byte, 1)))
	var busy, frames, moved int
	if err := db.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil || busy != 0 {
		t.Errorf("the WAL is pinned: %v", err)
	}
	if status := exporting.signal(os.Interrupt); status != 1 {
		t.Errorf("status %d", status)
	}
}

func TestAnInterruptedFileIsAbsentAndTheNextAttemptTidiesUp(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.seedRequests(30_000)
	for _, command := range []string{"backup", "export --out"} {
		for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
			folder := t.TempDir()
			to := filepath.Join(folder, "copy")
			args := append(strings.Fields(command), to)
			p := start(t, u.command(args...))
			p.await(t, "it has begun", func() bool { return len(must(os.ReadDir(folder))) > 0 })
			p.signal(signal)
			// It may have been quicker than the signal.
			if _, err := os.Stat(to); err != nil {
				u.run(args...)
				if left := must(os.ReadDir(folder)); len(left) != 1 {
					t.Errorf("%s after %v left %v", command, signal, left)
				}
			}
			exported := string(must(os.ReadFile(to)))
			if command == "backup" {
				exported = u.run("export", "--format", "csv", "--db", to)
			}
			if n := strings.Count(exported, "\n"); n < 30_000 {
				t.Errorf("%s after %v has %d lines", command, signal, n)
			}
		}
	}
}

func mountSmallDisk(t *testing.T) string {
	folder := t.TempDir()
	if err := unix.Mount("tmpfs", folder, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("mounting a tmpfs needs root: %v", err)
	}
	t.Cleanup(func() { unix.Unmount(folder, unix.MNT_DETACH) })
	return folder
}

func TestReadingNeedsNoRoomAndNoWriteAccess(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.seedRequests(100)
	for name, spoil := range map[string]func(*testing.T, string){
		"full": func(t *testing.T, disk string) {
			if os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 1<<20), 0o600) == nil {
				t.Fatal("the disk is not full")
			}
			u.fails("backup "+filepath.Join(disk, "copy.db"), 1, "no backup was made", "free space")
		},
		"read-only": func(t *testing.T, disk string) {
			if err := unix.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
				t.Fatal(err)
			}
		},
	} {
		for _, suffixes := range [][]string{{""}, {"", "-wal"}, {"", "-wal", "-shm"}} {
			t.Run(name+strings.Join(suffixes, ""), func(t *testing.T) {
				disk := mountSmallDisk(t)
				db := filepath.Join(disk, "tacho.db")
				for _, suffix := range suffixes {
					os.WriteFile(db+suffix, must(os.ReadFile(u.path("tacho.db"+suffix))), 0o600)
				}
				spoil(t, disk)
				want := 0
				if len(suffixes) > 1 {
					want = 100
				}
				copied := filepath.Join(t.TempDir(), "copy.db")
				u.run("backup", copied, "--db", db)
				check(t, u.report("--db", db), `{"totals.requests":%d}`, want)
				for _, path := range []string{db, copied} {
					if got := len(u.records("--db", path)); got != want {
						t.Errorf("%s has %d records, want %d", path, got, want)
					}
				}
			})
		}
	}
}
