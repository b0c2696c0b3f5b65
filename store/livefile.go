package store

import (
	"context"
	"errors"
	"net/url"
	"time"
)

// A liveFile is the database that a writer uses. Someone may move or delete it at any
// time. SQLite then goes on writing to it, and leaves its WAL under the old name.
type liveFile struct {
	// DB is nil while the file cannot be opened. It is watched all the same, since its
	// WAL may hold what an earlier connection wrote.
	*DB
	files        fileGroup
	watchedSince time.Time
	// walOnly is what would be lost without the WAL, counted as if it were.
	walOnly counters
	// walRequests is how many of those were stored, and not counted as lost already.
	walRequests int64
	// walFrames is the WAL's length at the last checkpoint.
	walFrames int64
	// dirty is set from a commit until the WAL is known to be in the file.
	dirty bool
}

// watchLive makes sure that there is a file at path, and does not open it yet.
func watchLive(path string) (*liveFile, error) {
	if err := prepareFile(path); err != nil {
		return nil, err
	}
	files, err := watchGroup(path)
	if err != nil {
		return nil, errorOfKind(ErrUnwritable, "cannot open the database: %w", err)
	}
	return &liveFile{files: files, watchedSince: time.Now()}, nil
}

func (f *liveFile) connected() bool { return f != nil && f.DB != nil }

// connect opens the file for writing, and gives keys its key. That comes first, as
// the key can be read from a file that is locked, read-only or slow to migrate.
func (f *liveFile) connect(ctx context.Context, keys Keyring) error {
	// While the reader is open, a connection that fails runs no checkpoint as it closes.
	reader := f.reader()
	defer reader.Close()
	if key, err := reader.hashKey(ctx); err == nil {
		keys.Use(key)
	}
	f.files.findSidecars()

	db, err := create(ctx, f.files.path, retryEvery, keys.Key())
	f.files.findSidecars()
	if err != nil {
		return err
	}
	if !f.files.mainInPlace() {
		// There is no telling which file db has open.
		moved := errorOfKind(ErrLocked, "database %s was moved while it was being opened", f.files.path)
		return errors.Join(moved, db.Close())
	}
	key, err := db.hashKey(ctx)
	if err == nil {
		// SQLite would begin a checkpoint that has no room. See trimWAL.
		_, err = db.sql.ExecContext(ctx, "PRAGMA wal_autocheckpoint = 0")
	}
	if err != nil {
		return errors.Join(db.explain(err), db.Close())
	}
	keys.Use(key)
	f.DB = db
	return nil
}

func (f *liveFile) reader() *DB {
	return connect(f.files.path, url.Values{"mode": {"ro"}})
}

// inPlace reports whether the file still has its name, and so have the sidecars in use.
func (f *liveFile) inPlace() bool {
	return f.files.mainInPlace() && (!f.connected() || f.files.sidecarsInPlace())
}

// committed notes that b is in the WAL.
func (f *liveFile) committed(b *Batch, receipt Receipt) {
	f.dirty = true
	f.walRequests += int64(len(b.Requests)) - receipt.RefusedRequests
	f.walOnly.addList(b.Counts)
	now := time.Now()
	for _, r := range b.Requests {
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
	if mode != lookOnly && !f.hasRoom(ctx) {
		mode = lookOnly
	}
	var blocked bool
	var copied int64
	err := f.sql.QueryRowContext(ctx, "PRAGMA wal_checkpoint("+string(mode)+")").Scan(&blocked, &f.walFrames, &copied)
	if err != nil || f.walFrames < 0 || copied < f.walFrames {
		return false
	}
	f.walOnly = nil
	f.walRequests = 0
	f.dirty = false
	return !blocked
}

// hasRoom reports whether the file can grow by what the WAL adds. A checkpoint that
// stops halfway leaves a file that cannot be read without its WAL.
func (f *liveFile) hasRoom(ctx context.Context) bool {
	const query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
	var size int64
	err := f.sql.QueryRowContext(ctx, query).Scan(&size)
	return err != nil || f.files.main.canGrowTo(size)
}

// trimWAL stands in for SQLite's automatic checkpoint, at the same length.
func (f *liveFile) trimWAL(ctx context.Context) {
	const longWAL = 1000
	if !f.checkpoint(ctx, lookOnly) && f.walFrames >= longWAL {
		f.checkpoint(ctx, copyWAL)
	}
}

// vacate frees the old name of a file that is no longer in place, and reports whether
// the file is done with. If not, a reader or a full disk is in the way: call it again.
func (f *liveFile) vacate(ctx context.Context) (done bool) {
	if f.files.main.deleted() {
		if f.connected() {
			// A checkpoint would hide from another writer what it has lost.
			f.checkpoint(ctx, lookOnly)
		}
		f.files.removeSidecars()
		return true
	}
	if !f.connected() {
		f.files.reunite()
		return true
	}
	// The next file must not wait on this one's readers.
	_, _ = f.sql.ExecContext(ctx, "PRAGMA busy_timeout = 50")
	done = f.checkpoint(ctx, emptyWAL)
	switch {
	case f.files.mainInPlace():
		// It is a sidecar that has gone.
		if done {
			f.files.removeSidecars()
		}
	case done && f.lockOthersOut(ctx) && f.checkpoint(ctx, lookOnly):
		f.files.removeSidecars()
	default:
		// Even an empty WAL is needed while another writer has yet to notice the move.
		f.files.reunite()
	}
	return done
}

// lockOthersOut succeeds if no other connection has the file open, and lasts until close.
func (f *liveFile) lockOthersOut(ctx context.Context) bool {
	_, err := f.sql.ExecContext(ctx, "PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; ROLLBACK")
	return err == nil
}

// disconnect closes the connection, and goes on watching the file.
func (f *liveFile) disconnect() error {
	if !f.connected() {
		return nil
	}
	ctx := context.Background()
	if f.inPlace() && !f.hasRoom(ctx) {
		// The last connection to close runs a checkpoint, unless it is read-only.
		reader := f.reader()
		defer reader.Close()
		_, _ = reader.version(ctx)
	}
	err := f.Close()
	f.DB = nil
	return err
}

func (f *liveFile) close() error {
	defer f.files.close()
	return f.disconnect()
}
