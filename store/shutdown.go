package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"tacho/internal/wait"
)

// A successorWatcher is a backend that a retired writer must not leave at once on a full disk.
type successorWatcher interface {
	watchForSuccessor(ctx context.Context)
}

// shutDown is Close. stopOpening ends a migration that the loop may be in.
func (w *Writer) shutDown(stopOpening context.CancelFunc) error {
	deadline := time.Now().Add(retiredPatience)
	patience, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	context.AfterFunc(patience, stopOpening)
	close(w.stop)
	<-w.done

	err := w.finish(patience)
	for err != nil && !w.backlog.empty() && w.heartbeat.ended && time.Now().Before(deadline) {
		time.Sleep(retryEvery)
		again, cancel := context.WithTimeout(context.Background(), closePatience)
		err = w.finish(again)
		cancel()
	}
	return err
}

// finish is the last flush. It waits for a lock until opening ends, and keeps what
// cannot be written.
func (w *Writer) finish(opening context.Context) error {
	ctx := context.WithoutCancel(opening)
	var fault error
	for {
		fault = w.flush(opening, true)
		unfinished := errors.Is(fault, ErrLocked) || fault == nil && !w.backend.Sync(ctx)
		if !unfinished || wait.Closed(opening.Done(), flushEvery) {
			break
		}
	}
	watcher, watches := w.backend.(successorWatcher)
	if watches && w.heartbeat.ended && errors.Is(fault, ErrDisk) {
		watcher.watchForSuccessor(ctx)
	}
	closing := w.backend.Close(ctx)
	w.collect(false)
	if w.backlog.empty() {
		return closing
	}
	return w.keepAtExit(fault)
}

// keepAtExit returns Close's error. fault is why the backlog was not written, if known.
func (w *Writer) keepAtExit(fault error) error {
	records := len(w.backlog.requests)
	path, err := w.keepBacklog()
	if err != nil {
		lost := int64(len(w.backlog.requests)) + w.backlog.counters.lost()
		if lost == 0 && len(w.backlog.readings) == 0 {
			w.opts.Log.Warn("the last uptime and counts could be neither stored nor kept", "cause", err)
			return nil
		}
		return fmt.Errorf("%d records were lost, and %d readings: %w", lost, len(w.backlog.readings),
			errors.Join(fault, fmt.Errorf("nor could they be kept for the next start: %w", err)))
	}
	folder := filepath.Dir(path)
	needsHelp := errors.Is(fault, ErrCorrupt) || errors.Is(fault, ErrForeign) || errors.Is(fault, ErrNewerFormat)
	if needsHelp && records > 0 && !w.heartbeat.ended {
		return fmt.Errorf("%d records are kept in %s until the database can be written: %w", records, folder, fault)
	}
	w.opts.Log.Warn("what could not be written is kept for the next start", "records", records, "folder", folder)
	return nil
}
