package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// holdSnapshot begins a read, which keeps later commits in the WAL until it ends.
func holdSnapshot(t *testing.T, path string) (release func()) {
	db := raw(t, path)
	tx := must(db.Begin())
	var rows int
	succeed(t, tx.QueryRow(countRequests).Scan(&rows))
	release = func() {
		tx.Rollback()
		db.Close()
	}
	t.Cleanup(release)
	return release
}

// expectEachOnce checks that the files are sound, and hold n requests between them.
func expectEachOnce(t *testing.T, n int, paths ...string) {
	t.Helper()
	ids := map[string]bool{}
	for _, path := range paths {
		expectQuery(t, path, "PRAGMA integrity_check", "ok")
		expectQuery(t, path, countLost, 0)
		for _, r := range requests(t, open(t, path)) {
			if ids[r.ID] {
				t.Errorf("%s is there twice", r.ID)
			}
			ids[r.ID] = true
		}
	}
	if len(ids) != n {
		t.Errorf("%d of %d requests are stored", len(ids), n)
	}
}

func TestEachRowOfAMovedDatabaseIsInOneFile(t *testing.T) {
	// Each case moves path to old. Rows 0 to 99 are then in its WAL alone.
	for name, move := range map[string]func(t *testing.T, w *loggedWriter, path, old string, endRead func()){
		"just before the exit": func(t *testing.T, _ *loggedWriter, path, old string, endRead func()) {
			succeed(t, os.Rename(path, old))
			endRead()
		},
		"with its sidecars": func(_ *testing.T, _ *loggedWriter, path, old string, endRead func()) {
			for _, suffix := range []string{"", walSuffix, shmSuffix} {
				os.Rename(path+suffix, old+suffix) // the writer may be quicker
			}
			endRead()
		},
		"with the next file's sidecars": func(t *testing.T, w *loggedWriter, path, old string, endRead func()) {
			succeed(t, os.Rename(path, old))
			endRead()
			w.awaitLog(t, "was moved")
			w.send(100, 150)
			w.drain(t)
			succeed(t, os.Rename(path+walSuffix, old+walSuffix))
			os.Rename(path+shmSuffix, old+shmSuffix)
		},
		"twice": func(t *testing.T, w *loggedWriter, path, old string, endRead func()) {
			succeed(t, os.Rename(path, old+".first"))
			w.awaitLog(t, "was moved")
			succeed(t, os.Rename(old+".first", old))
			endRead()
		},
		"under a reader that outlasts the writer": func(t *testing.T, w *loggedWriter, path, old string, _ func()) {
			succeed(t, os.Rename(path, old))
			w.awaitLog(t, "was moved")
			w.send(100, 150)
			w.drain(t)
		},
		"and made anew by another": func(t *testing.T, _ *loggedWriter, path, old string, endRead func()) {
			succeed(t, os.Rename(path, old))
			changeDatabase(t, path, "SELECT 1")
			endRead()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := tempPath(t)
			old := filepath.Join(t.TempDir(), "old.db")
			w := healthyWriter(t, path)
			endRead := holdSnapshot(t, path)
			w.send(0, 100)
			w.drain(t)
			move(t, w, path, old, endRead)
			w.send(100, 200) // a repeated id is stored once
			w.mustClose(t)
			endRead()
			expectEachOnce(t, 200, old, path)
		})
	}
}

func TestAMovedFolderLosesNothing(t *testing.T) {
	path, _ := absentFolder(t)
	folder := filepath.Dir(path)
	succeed(t, os.Mkdir(folder, 0o700))
	w := healthyWriter(t, path)
	w.send(0, 100)
	w.drain(t)
	succeed(t, os.Rename(folder, folder+".old"))
	w.awaitLog(t, "not recording")
	w.send(100, 200)
	w.mustClose(t)
	succeed(t, os.Mkdir(folder, 0o700))
	healthyWriter(t, path).mustClose(t)
	expectEachOnce(t, 200, filepath.Join(folder+".old", "tacho.db"), path)
}

func TestAReplacementGetsNoOldWALAndNoOldHash(t *testing.T) {
	t.Parallel()
	path, other := tempPath(t), tempPath(t)
	first := healthyWriter(t, other)
	first.send(1000, 1500)
	first.mustClose(t)

	w := healthyWriter(t, path)
	endRead := holdSnapshot(t, path)
	w.send(0, 100)
	w.drain(t)
	inFlight := withSecrets(w, 100, "key")
	succeed(t, os.Rename(other, path))
	w.awaitLog(t, "left without")
	endRead()
	w.Request(inFlight)
	w.mustClose(t)
	expectQuery(t, path, "PRAGMA integrity_check", "ok")
	expectQuery(t, path, countRequests, 501)
	expectQuery(t, path, countLost, 100)
	expectQuery(t, path, "SELECT key_hash FROM requests WHERE id = '100'", releasedHash(t, path, "key"))
}

// To another file system, mv copies and then deletes.
func TestRowsThatACopyLeavesBehindAreCounted(t *testing.T) {
	t.Parallel()
	path, copied := tempPath(t), tempPath(t)
	w := healthyWriter(t, path)
	w.send(0, 70)
	w.drain(t)
	eventually(t, "a pause puts them in the file", func() bool {
		succeed(t, os.WriteFile(copied, must(os.ReadFile(path)), 0o600))
		db := connect(copied, map[string][]string{"immutable": {"1"}})
		defer db.Close()
		var rows int
		db.sql.QueryRow(countRequests).Scan(&rows)
		return rows == 70
	})
	holdSnapshot(t, path)
	w.send(70, 100)
	w.drain(t)
	succeed(t, os.Remove(path))
	w.mustClose(t)
	expectQuery(t, path, countLost, 30)
	if lost := w.Health().Lost; lost != 30 {
		t.Errorf("health says %d lost", lost)
	}
}

// smallDisk mounts a file system, and returns a function that leaves it so many free pages.
func smallDisk(t *testing.T) (folder string, leave func(pages uint64)) {
	folder = t.TempDir()
	if err := unix.Mount("tmpfs", folder, "tmpfs", 0, "size=64m"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("cannot mount a tmpfs: %v", err)
		}
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { unix.Unmount(folder, unix.MNT_DETACH) })
	return folder, func(pages uint64) {
		var disk unix.Statfs_t
		succeed(t, unix.Statfs(folder, &disk))
		size := fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree+pages)
		succeed(t, unix.Mount("", folder, "", unix.MS_REMOUNT, size))
	}
}

// liveWithRows returns a file that has a table of 100 rows in its WAL alone.
func liveWithRows(t *testing.T, path string) *liveFile {
	f := must(watchLive(path))
	t.Cleanup(func() { f.close() })
	succeed(t, f.connect(t.Context(), newKeyring("")))
	addBulk(t, f)
	return f
}

func addBulk(t *testing.T, f *liveFile) {
	must(f.sql.ExecContext(t.Context(), `CREATE TABLE IF NOT EXISTS bulk (filler);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 100)
		INSERT INTO bulk SELECT zeroblob(50000) FROM n`))
}

func TestNoCheckpointBeginsWithoutRoom(t *testing.T) {
	t.Parallel()
	folder, leave := smallDisk(t)
	path := filepath.Join(folder, "tacho.db")
	f := liveWithRows(t, path)
	leave(3)
	f.trimWAL(t.Context())
	f.checkpoint(t.Context(), emptyWAL)
	succeed(t, f.disconnect())
	bare := tempPath(t)
	succeed(t, os.WriteFile(bare, must(os.ReadFile(path)), 0o600))
	expectQuery(t, bare, "PRAGMA integrity_check", "ok")
	expectQuery(t, bare, "SELECT count(*) FROM sqlite_schema", 0)

	leave(5000)
	succeed(t, f.connect(t.Context(), newKeyring("")))
	f.trimWAL(t.Context())
	if size := must(os.Stat(path)).Size(); size < 5_000_000 {
		t.Errorf("with room, a long WAL left the file at %d bytes", size)
	}
}

func TestAWALFollowsAFileThatTheWriterCannotUse(t *testing.T) {
	t.Parallel()
	folder, leave := smallDisk(t)
	path, old := filepath.Join(folder, "tacho.db"), filepath.Join(folder, "old.db")
	f := liveWithRows(t, path)
	leave(0)
	// Another program's checkpoint gets no further than the first page.
	f.sql.Exec("PRAGMA wal_checkpoint")
	succeed(t, f.close())

	w := startWriter(t, WriterOptions{Path: path})
	w.awaitLog(t, "not recording")
	succeed(t, os.Rename(path, old))
	w.awaitLog(t, "was moved")
	leave(5000)
	w.mustClose(t)
	expectQuery(t, old, "PRAGMA integrity_check", "ok")
	expectQuery(t, old, "SELECT count(*) FROM bulk", 100)
}

func TestAWALOutlastsTheFirstOfTwoWriters(t *testing.T) {
	t.Parallel()
	folder, leave := smallDisk(t)
	path, old := filepath.Join(folder, "tacho.db"), filepath.Join(folder, "old.db")
	first, second := liveWithRows(t, path), liveWithRows(t, path)
	succeed(t, os.Rename(path, old))
	if !first.vacate(t.Context()) {
		t.Fatal("nothing was in the first writer's way")
	}
	succeed(t, first.close())
	addBulk(t, second)
	leave(3)
	second.vacate(t.Context())
	succeed(t, second.close())
	leave(5000)
	expectQuery(t, old, "PRAGMA integrity_check", "ok")
	expectQuery(t, old, "SELECT count(*) FROM bulk", 300)
}

func TestAFileThatNobodyElseUsesMovesWithoutSidecars(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	f := liveWithRows(t, path)
	succeed(t, os.Rename(path, path+".old"))
	succeed(t, prepareFile(path))
	f.vacate(t.Context())
	succeed(t, f.close())
	if names := must(filepath.Glob(path + "*")); len(names) != 2 {
		t.Errorf("the folder holds %q", names)
	}
	expectQuery(t, path+".old", "SELECT count(*) FROM bulk", 100)
}

func TestAnOrphanReplacesNoOther(t *testing.T) {
	path := tempPath(t)
	for _, content := range []string{"first", "second"} {
		succeed(t, os.WriteFile(path+walSuffix, []byte(content), 0o600))
		succeed(t, prepareFile(path))
		succeed(t, os.Remove(path))
	}
	both := string(must(os.ReadFile(path+orphanSuffix))) + string(must(os.ReadFile(path+orphanSuffix+"2")))
	if both != "firstsecond" {
		t.Errorf("the orphans hold %q", both)
	}
}

func TestARetiredWriterStaysWithANewFileOnAFullDisk(t *testing.T) {
	t.Parallel()
	folder, leave := smallDisk(t)
	path := filepath.Join(folder, "tacho.db")
	leave(1)
	began := time.Now()
	w := startWriter(t, WriterOptions{Path: path})
	w.Retire()
	w.mustClose(t)
	if stayed := time.Since(began); stayed < 2*retryEvery {
		t.Errorf("it left after %v, before a successor's next try", stayed)
	}
}
