package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"time"

	"tacho/store/record"
)

// scanEvery is how often a writer looks for kept files. A predecessor may leave one at any time.
const scanEvery = 2 * time.Second

var errStoredBefore = errors.New("the kept file was stored before")

// keepBacklog moves the backlog to kept files, one for each transaction that it will
// take, and returns the last one's path.
func (w *Writer) keepBacklog() (path string, err error) {
	for !w.backlog.empty() {
		head := w.keys.rehash(w.backlog.head())
		if path, err = w.shelf.put(head, w.keys.current.Load().id()); err != nil {
			return "", err
		}
		w.dropHead()
	}
	return path, nil
}

// storeKept stores the files that other writers have kept, if a look is due.
func (w *Writer) storeKept(ctx context.Context) error {
	if w.heartbeat.ended || time.Now().Before(w.nextScan) {
		return nil
	}
	for _, path := range w.shelf.list() {
		b, keyID, err := readKept(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// Another writer has stored it.
		case errors.Is(err, errKeptDamaged):
			w.setAside(path, err)
		case err != nil:
			if w.shelf.firstComplaint(path) {
				w.opts.Log.Error("kept records cannot be read, and were left", "file", path, "cause", err)
			}
		default:
			if err := w.storeKeptFile(ctx, path, b, keyID); err != nil {
				return err
			}
		}
	}
	w.nextScan = time.Now().Add(scanEvery)
	return nil
}

// storeKeptFile notes the file's name in the transaction that stores it. So it is stored
// once, though the process dies before removing it, or another writer reads it too.
func (w *Writer) storeKeptFile(ctx context.Context, path string, b *batch, keyID string) error {
	if keyID != w.keys.current.Load().id() {
		// Under another key, a known client would show as a new one.
		for _, r := range b.requests {
			r.KeyHash = ""
			r.SystemPrompt = ""
		}
	}
	err := w.commit(ctx, b, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO meta (key, value) VALUES ('kept ' || ?, ?)",
			keptID(path), len(b.requests))
		if err != nil {
			return err
		}
		if added, _ := result.RowsAffected(); added == 0 { // SQLite always knows
			return errStoredBefore
		}
		for i := range b.readings {
			if b.readings[i].traits, err = currentTraits(ctx, tx, b.readings[i].traits); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err == nil:
		w.opts.Log.Info("stored the records that an earlier process had kept", "records", len(b.requests), "file", path)
		// A checkpoint syncs the commit, which a power cut could otherwise undo.
		w.file.checkpoint(ctx, copyWAL)
	case !errors.Is(err, errStoredBefore):
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) && w.shelf.firstComplaint(path) {
		w.opts.Log.Warn("a kept file was stored, but cannot be removed", "cause", err)
	}
	return nil
}

// setAside renames a damaged file. Whichever writer manages that counts its records.
func (w *Writer) setAside(path string, cause error) {
	aside := path + ".damaged"
	if err := os.Rename(path, aside); err != nil {
		if !errors.Is(err, fs.ErrNotExist) && w.shelf.firstComplaint(path) {
			w.opts.Log.Error("kept records cannot be read, and were left", "file", path, "cause", cause)
		}
		return
	}
	records := keptRecords(path)
	w.opts.Log.Error("kept records cannot be read, and count as lost",
		"records", records, "file", aside, "cause", cause)
	// Whose they were is no longer known.
	upstream := cmp.Or(cmp.Or(w.opts.Upstreams...), record.DefaultUpstream)
	var lost counters
	lost.add(time.Now(), record.Counters{Upstream: upstream, Lost: records})
	w.countLost(records, lost)
}
