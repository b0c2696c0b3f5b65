package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"tacho/store/record"
)

// scanEvery is how often a writer looks for kept files. A predecessor may leave one at any time.
const scanEvery = 2 * time.Second

// keepBacklog moves the backlog to kept files, one for each transaction that it will
// take, and returns the last one's path.
func (w *Writer) keepBacklog() (path string, err error) {
	for !w.backlog.empty() {
		head := w.keys.rehash(w.backlog.head())
		if path, err = w.shelf.put(head, w.keys.keptHeader()); err != nil {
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
		b, header, err := readKept(path)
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
			if err := w.storeKeptFile(ctx, path, b, header); err != nil {
				return err
			}
		}
	}
	w.nextScan = time.Now().Add(scanEvery)
	return nil
}

// storeKeptFile makes the file's name its batch's ID. So it is stored once, though the
// process dies before removing it, or another writer reads it too.
func (w *Writer) storeKeptFile(ctx context.Context, path string, b *batch, header keptHeader) error {
	if !w.keys.accepts(header) {
		// Under another key, a known client would show as a new one.
		for _, r := range b.requests {
			replaceHashes(r, func(string) string { return "" })
		}
	}
	kept := b.forBackend()
	kept.ID = keptID(path)
	receipt, err := w.store(ctx, kept)
	if err != nil {
		return err
	}
	if !receipt.Duplicate {
		w.opts.Log.Info("stored the records that an earlier process had kept", "records", len(b.requests), "file", path)
		// A power cut could otherwise undo the commit, and the file would be gone.
		w.backend.Sync(ctx)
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
