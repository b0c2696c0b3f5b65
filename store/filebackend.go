package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// A fileBackend is the [Backend] of whichever SQLite file is at a path.
type fileBackend struct {
	path string
	// sharedKey is [WriterOptions.HashKey].
	sharedKey string
	log       *slog.Logger
	// lost is told of requests that were stored and are gone all the same, with the
	// rows that would say so in the database.
	lost func(requests int64, rows counters)
	// creating is set once Open has found no file.
	creating atomic.Bool

	file *liveFile // nil while there is none
	// vacating are files that were moved away, and still lack some of their WAL.
	vacating []*liveFile

	// sent is [WriterOptions.Sent].
	sent bool
	// sendingAt is when a backlog last began to be sent, or shrank.
	sendingAt atomic.Pointer[time.Time]
	// movedTo are the paths of vacated files, of which the open one has yet to be told.
	movedTo []string

	clock      *retentionClock // nil until it is read from the file
	clockRead  time.Time
	nextPrune  time.Time
	loggedHeld bool
}

// Open follows the path: a file that has left it is given up for the one that is there
// now. ctx ends only a migration.
func (fb *fileBackend) Open(ctx context.Context, keys Keyring) error {
	uncut := context.WithoutCancel(ctx)
	fb.vacate(uncut)
	if !fb.file.connected() {
		if err := fb.connect(ctx, keys); err != nil {
			return err
		}
	}
	err := fb.prepare(uncut)
	if err == nil {
		err = fb.noteMoved(uncut)
	}
	if err != nil {
		fb.resetAfter(uncut, err)
	}
	return err
}

// prepare does, once for each file, what must come before the first record.
func (fb *fileBackend) prepare(ctx context.Context) error {
	if fb.clock != nil {
		return nil
	}
	if err := fb.noteSharedKey(ctx); err != nil {
		return err
	}
	if err := fb.prepareOutbox(ctx); err != nil {
		return err
	}
	return fb.readClock(ctx)
}

func (fb *fileBackend) connect(ctx context.Context, keys Keyring) (err error) {
	for _, f := range fb.vacating {
		// Two WALs for one file would corrupt it.
		if f.files.mainInPlace() {
			return errorOfKind(ErrLocked,
				"database %s was parted from its -wal or -shm, and another program still uses them", fb.path)
		}
	}
	if fb.file == nil {
		if _, err := os.Stat(fb.path); errors.Is(err, fs.ErrNotExist) {
			fb.creating.Store(true)
		}
		fb.file, err = watchLive(fb.path)
	}
	if err == nil {
		err = fb.file.connect(ctx, keys)
	}
	if err != nil && ctx.Err() != nil {
		return errorOfKind(ErrLocked, "database %s was still being opened or migrated", fb.path)
	}
	return err
}

// resetAfter drops a connection that has failed, as it stays read-only, or broken, after
// the cause has gone. But until the WAL is in the file, only this connection could tell
// what a move has lost.
func (fb *fileBackend) resetAfter(ctx context.Context, fault error) {
	if errors.Is(fault, ErrLocked) {
		return
	}
	fb.file.checkpoint(ctx, copyWAL)
	if len(fb.file.walOnly) == 0 && fb.file.inPlace() {
		_ = fb.file.disconnect() // fault says more
	}
}

func (fb *fileBackend) Store(ctx context.Context, b *Batch) (Receipt, error) {
	if fb.file.dirty {
		fb.file.checkpoint(ctx, lookOnly)
	}
	var receipt Receipt
	err := fb.file.update(ctx, func(tx *sql.Tx) (err error) {
		receipt, err = fb.file.insertBatch(ctx, tx, b)
		return err
	})
	if err != nil {
		fb.resetAfter(ctx, err)
		return Receipt{}, err
	}
	if !receipt.Duplicate {
		fb.file.committed(b, receipt)
		fb.file.trimWAL(ctx)
	}
	return receipt, nil
}

// Sync also makes the file whole: a copy of it then lacks nothing, and a file that takes
// its place finds nothing in the WAL to apply.
func (fb *fileBackend) Sync(ctx context.Context) (settled bool) {
	if fb.file.connected() && fb.file.dirty {
		fb.file.checkpoint(ctx, copyWAL)
	}
	return len(fb.vacating) == 0 && !fb.moved()
}

func (fb *fileBackend) Close(ctx context.Context) error {
	if fb.file.connected() {
		// SQLite's own last checkpoint passes over a file that has just been moved.
		fb.file.checkpoint(ctx, copyWAL)
	}
	fb.vacate(ctx)
	for _, f := range fb.vacating {
		fb.closeVacated(f)
	}
	fb.vacating = nil
	if fb.file == nil {
		return nil
	}
	err := fb.file.close()
	fb.file = nil
	return err
}

// watchForSuccessor stays with a new file until the successor has had time to find it.
// On a full disk the file needs its WAL, and a move that nobody saw would part them.
func (fb *fileBackend) watchForSuccessor(ctx context.Context) {
	// The successor may wait for a lock on the last file, and then for its next try.
	const timeToFind = 3 * retryEvery
	fb.vacate(ctx)
	for fb.file != nil && time.Since(fb.file.watchedSince) < timeToFind {
		time.Sleep(flushEvery)
		fb.vacate(ctx)
	}
}

func (fb *fileBackend) moved() bool { return fb.file != nil && !fb.file.inPlace() }

// vacate lets go of files that were moved, replaced or deleted.
func (fb *fileBackend) vacate(ctx context.Context) {
	if fb.moved() {
		fb.log.Warn("the database was moved, replaced or deleted; tacho opens its path anew", "path", fb.path)
		fb.vacating = append(fb.vacating, fb.file)
		fb.file = nil
		fb.clock = nil
	}
	fb.vacating = slices.DeleteFunc(fb.vacating, func(f *liveFile) bool {
		done := f.vacate(ctx)
		if done {
			fb.closeVacated(f)
		}
		return done
	})
}

func (fb *fileBackend) closeVacated(f *liveFile) {
	if len(f.walOnly) > 0 && !f.files.hasWAL() {
		fb.log.Warn("the database left without its last records", "records", f.walRequests)
		fb.lost(f.walRequests, f.walOnly)
	}
	if to := f.files.main.path(); fb.sent && f.files.main.isAt(to) && !f.files.mainInPlace() {
		fb.movedTo = append(fb.movedTo, to)
	}
	_ = f.close() // what that could lose is counted
}
