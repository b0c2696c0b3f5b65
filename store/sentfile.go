package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A Sender works on the writer's own connection, between two writes. So it follows the file as
// the writer does, and never opens a replacement that still has the last file's WAL beside it.

// errNoFile is no news: the writer has said why.
var errNoFile = errors.New("the local database is not open")

// withFile runs work on the open database, once the writer is free.
func (w *Writer) withFile(ctx context.Context, work func(*DB) error) error {
	fb, isFile := w.backend.(*fileBackend)
	if !isFile {
		return errNoFile
	}
	result := make(chan error, 1)
	errand := func() {
		result <- w.panics.Run(func() error {
			if !fb.file.connected() || fb.moved() || fb.clock == nil {
				return errNoFile
			}
			fb.file.dirty = true
			return work(fb.file.DB)
		})
	}
	select {
	case w.errands <- errand:
		return <-result
	case <-w.done:
		return errNoFile
	case <-ctx.Done():
		return ctx.Err()
	}
}

// prepareOutbox comes before any pruning, which the outbox must see.
func (fb *fileBackend) prepareOutbox(ctx context.Context) error {
	if fb.sent {
		fb.sendingAt.Store(new(time.Now()))
		// An outbox that cannot be made must not stop the recording. The sender meets that fault too, and reports it.
		if err := fb.file.mendOutbox(ctx); !refused(err) {
			return err
		}
		return nil
	}
	if found, err := findOutbox(ctx, fb.file.sql); len(found) == 0 || err != nil {
		return fb.file.explain(err)
	}
	fb.log.Warn("this database was being sent to a central store, and `central` is not set now; " +
		"once it is, all that the database then holds is sent again")
	return fb.file.update(ctx, func(tx *sql.Tx) error { return replaceOutbox(ctx, tx, nil) })
}

// holdPruning says that a long backlog is being sent.
func (w *Writer) holdPruning() {
	if fb, isFile := w.backend.(*fileBackend); isFile {
		fb.sendingAt.Store(new(time.Now()))
	}
}

// catchingUp reports whether pruning should wait, as old rows are on their way to the store.
func (fb *fileBackend) catchingUp(retention time.Duration) bool {
	at := fb.sendingAt.Load()
	return at != nil && time.Since(*at) < min(retention, pruneEvery)
}

// noteMoved leaves word in the file of those that it has followed, which may hold unsent rows.
func (fb *fileBackend) noteMoved(ctx context.Context) error {
	for len(fb.movedTo) > 0 {
		const note = "INSERT OR IGNORE INTO meta (key, value) VALUES ('unsent in ' || ?1, ?1)"
		if _, err := fb.file.sql.ExecContext(ctx, note, fb.movedTo[0]); err != nil {
			return fb.file.explain(err)
		}
		fb.movedTo = fb.movedTo[1:]
	}
	return nil
}

// movedFile returns the path of one that has yet to be sent to its end, or "".
func (db *DB) movedFile(ctx context.Context) (path string, err error) {
	const query = "SELECT coalesce((SELECT value FROM meta WHERE key GLOB 'unsent in *'), '')"
	err = db.sql.QueryRowContext(ctx, query).Scan(&path)
	return path, db.explain(err)
}

func (db *DB) forgetMovedFile(ctx context.Context, path string) error {
	_, err := db.sql.ExecContext(ctx, "DELETE FROM meta WHERE key = 'unsent in ' || ?", path)
	return db.explain(err)
}
