package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// A liveFile is the database that a writer has open. Someone may move or delete it at
// any time. SQLite then goes on writing to it, and leaves its WAL under the old name.
type liveFile struct {
	*DB
	// base is the path without symbolic links, after which SQLite names the sidecars.
	base           string
	main, wal, shm fs.FileInfo
	tracker        tracker
	// walOnly is what would be lost without the WAL, counted as if it were.
	walOnly counters
	// walRequests is how many of those were stored, and not counted as lost already.
	walRequests int64
	// dirty is set from a commit until the WAL is known to be in the file.
	dirty bool
}

// openLive opens a database for writing, and gives keys its key. That comes first, as
// the key can be read from a file that is locked, read-only or slow to migrate.
func openLive(ctx context.Context, path string, keys *keyring) (*liveFile, error) {
	if err := prepareFile(path); err != nil {
		return nil, err
	}
	f := &liveFile{}
	var err error
	if f.base, err = filepath.EvalSymlinks(path); err != nil {
		return nil, errorOfKind(ErrUnwritable, "cannot open the database: %w", err)
	}
	if f.main, err = os.Stat(f.base); err != nil {
		return nil, errorOfKind(ErrUnwritable, "cannot open the database: %w", err)
	}
	reader := connect(path, url.Values{"mode": {"ro"}})
	if key, err := reader.hashKey(ctx); err == nil {
		keys.use(key)
	}
	reader.Close()

	f.tracker = track(f.base)
	if f.DB, err = create(ctx, path, retryEvery, keys.current.Load().key); err != nil {
		f.tracker.close()
		return nil, err
	}
	key, err := f.hashKey(ctx)
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	keys.use(key)
	// A read-only database may have none.
	f.wal, _ = os.Stat(f.base + walSuffix)
	f.shm, _ = os.Stat(f.base + shmSuffix)
	return f, nil
}

// inPlace reports whether the file and its sidecars still have their names.
func (f *liveFile) inPlace() bool {
	return isAt(f.main, f.path) &&
		(f.wal == nil || isAt(f.wal, f.base+walSuffix)) &&
		(f.shm == nil || isAt(f.shm, f.base+shmSuffix))
}

// committed notes that b is in the WAL.
func (f *liveFile) committed(b *batch, left refusals) {
	f.dirty = true
	f.walRequests += int64(len(b.requests)) - left.requests.lost()
	f.walOnly.addAll(b.counters)
	now := time.Now()
	for _, r := range b.requests {
		f.walOnly.lose(r.Upstream, now)
	}
}

// A checkpointMode is an argument of SQLite's wal_checkpoint.
type checkpointMode string

const (
	// lookOnly copies nothing, and learns of the checkpoints that SQLite or others ran.
	lookOnly checkpointMode = "NOOP"
	// copyWAL copies what no reader holds back, and waits for nobody.
	copyWAL checkpointMode = "PASSIVE"
	// emptyWAL copies everything, and cuts the WAL to nothing.
	emptyWAL checkpointMode = "TRUNCATE"
)

// checkpoint copies the WAL into the file, through descriptors that follow a move.
// It reports whether that was done in full.
func (f *liveFile) checkpoint(ctx context.Context, mode checkpointMode) bool {
	var blocked bool
	var frames, copied int64
	err := f.sql.QueryRowContext(ctx, "PRAGMA wal_checkpoint("+string(mode)+")").Scan(&blocked, &frames, &copied)
	if err != nil || frames < 0 || copied < frames {
		return false
	}
	f.walOnly = nil
	f.walRequests = 0
	f.dirty = false
	return !blocked
}

// vacate frees the old name of a file that is no longer in place, and reports whether
// the file is done with. If not, a reader or a full disk is in the way: call it again.
func (f *liveFile) vacate(ctx context.Context) (done bool) {
	if f.tracker.deleted() {
		// A checkpoint would hide from another writer what it has lost.
		f.checkpoint(ctx, lookOnly)
		f.moveSidecars("")
		return true
	}
	// The next file must not wait on this one's readers.
	_, _ = f.sql.ExecContext(ctx, "PRAGMA busy_timeout = 50")
	switch {
	case f.checkpoint(ctx, emptyWAL):
		// Sidecars that have followed the file stay, as others may be using them there.
		if isAt(f.main, f.path) || !isAt(f.main, f.base) {
			f.moveSidecars("")
		}
		return true
	case !isAt(f.main, f.path):
		f.moveSidecars(f.tracker.path())
	}
	return false
}

// moveSidecars puts this file's sidecars beside the given path, or removes them if
// that is empty or has its own. It leaves alone what another process has since made.
func (f *liveFile) moveSidecars(to string) {
	unlock := lockFolder(filepath.Dir(f.base))
	defer unlock()
	if _, err := os.Lstat(to + walSuffix); err == nil && !isAt(f.wal, to+walSuffix) {
		to = ""
	}
	move := func(file fs.FileInfo, from, suffix string) {
		if !isAt(file, from) {
			return
		}
		if to == "" || os.Rename(from, to+suffix) != nil {
			_ = os.Remove(from) // if it stays, so does the folder's fault, which opening reports
		}
	}
	move(f.wal, f.base+walSuffix, walSuffix)
	move(f.wal, f.base+orphanSuffix, walSuffix)
	move(f.shm, f.base+shmSuffix, shmSuffix)
	if to != "" {
		f.base = to
	}
}

// hasWAL reports whether whoever next opens a vacated file will find its WAL.
func (f *liveFile) hasWAL() bool {
	return isAt(f.wal, f.base+walSuffix) || isAt(f.wal, f.tracker.path()+walSuffix)
}

func (f *liveFile) close() error {
	defer f.tracker.close()
	return f.Close()
}
