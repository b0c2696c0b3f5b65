package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

// loop runs until the writer is closed. It closes tried after the first flush.
// The opening context ends a migration; a write is never cut short.
func (w *Writer) loop(opening context.Context, tried chan<- struct{}) {
	defer close(w.done)
	_, err := os.Stat(w.opts.Path)
	w.creating.Store(errors.Is(err, fs.ErrNotExist))
	err = w.flush(opening, true)
	close(tried)
	for {
		wait, wake := flushEvery, w.wake
		if err != nil {
			wait, wake = retryEvery, nil
		}
		select {
		case <-w.stop:
			return
		case <-wake:
		case <-time.After(wait):
		}
		err = w.flush(opening, err != nil)
	}
}

// collect moves the queue to the backlog, and the uptime too if anything is to be written.
func (w *Writer) collect(force bool) {
	w.mu.Lock()
	w.backlog.take(&w.queue)
	w.mu.Unlock()
	if due := w.tick(); due || force || !w.backlog.empty() {
		w.heartbeat.moveTo(&w.backlog, w.opts.Upstreams)
	}
}

// tick notes that the writer is running, and reports whether a heartbeat is due.
func (w *Writer) tick() (due bool) {
	w.mu.Lock()
	now := time.Now()
	retiredAt := w.retiredAt
	w.mu.Unlock()
	if !retiredAt.IsZero() {
		w.heartbeat.end(retiredAt)
	}
	return w.heartbeat.tick(now)
}

// flush writes what is queued, and returns the writer's fault. With force it tries a
// write even if nothing waits.
func (w *Writer) flush(opening context.Context, force bool) error {
	w.collect(force)
	err := w.panics.Run(func() error { return w.write(opening, force) })
	if errors.Is(err, ErrNewerFormat) && w.heartbeat.ended {
		// The successor can store these now. If they cannot be kept, they stay queued.
		_, _ = w.keepBacklog()
	}
	w.mu.Lock()
	w.fault = err
	w.mu.Unlock()
	w.logHealth()
	return err
}

func (w *Writer) logHealth() {
	health := w.Health()
	switch {
	case health.Fault == nil && w.loggedFault != "":
		w.opts.Log.Info("recording again")
		w.loggedFault = ""
	case health.Fault == nil || health.Fault.Error() == w.loggedFault:
	case w.heartbeat.ended && errors.Is(health.Fault, ErrNewerFormat):
		w.opts.Log.Info("the successor has migrated the database, so records reach it through files")
		w.loggedFault = health.Fault.Error()
	default:
		w.opts.Log.Error("not recording; traffic is still forwarded, and tacho keeps trying", "cause", health.Fault)
		w.loggedFault = health.Fault.Error()
	}
	// Say so when losses start, then ever more rarely, and give the sum at the end.
	worthSaying := func(lost, logged int64) bool {
		return lost > logged && (health.Fault == nil || lost >= 2*logged)
	}
	if worthSaying(health.Lost, w.loggedLost) {
		w.opts.Log.Warn("records were lost", "lost", health.Lost)
		w.loggedLost = health.Lost
	}
	if worthSaying(health.LostReadings, w.loggedLostReadings) {
		w.opts.Log.Warn("readings were lost", "lost_readings", health.LostReadings)
		w.loggedLostReadings = health.LostReadings
	}
}

func (w *Writer) write(opening context.Context, force bool) error {
	ctx := context.WithoutCancel(opening)
	w.vacate(ctx)
	if !w.file.connected() {
		if err := w.open(opening); err != nil {
			return err
		}
	}
	err := w.writeOpen(ctx, force)
	if err != nil && !errors.Is(err, ErrLocked) {
		// A connection stays read-only, or broken, after its cause has gone. But until
		// the WAL is in the file, only this connection could tell what a move has lost.
		w.file.checkpoint(ctx, copyWAL)
		if len(w.file.walOnly) == 0 && w.file.inPlace() {
			_ = w.file.disconnect() // err says more
		}
	}
	return err
}

func (w *Writer) writeOpen(ctx context.Context, force bool) error {
	if err := w.readClock(ctx); err != nil {
		return err
	}
	// What was kept is older than the backlog, so it goes first.
	if err := w.storeKept(ctx); err != nil {
		return err
	}
	if w.file.dirty {
		// In a pause the file is made whole: a copy of it then lacks nothing, and a file
		// that takes its place finds nothing in the WAL to apply.
		mode := lookOnly
		if len(w.backlog.requests) == 0 {
			mode = copyWAL
		}
		w.file.checkpoint(ctx, mode)
	}
	for force || !w.backlog.empty() {
		force = false
		head := w.keys.rehash(w.backlog.head())
		if err := w.commit(ctx, head, nil); err != nil {
			return err
		}
		w.dropHead()
		if !w.file.inPlace() {
			return nil
		}
		w.prune(ctx)
	}
	w.prune(ctx)
	return nil
}

func (w *Writer) readClock(ctx context.Context) error {
	if w.clock != nil {
		return nil
	}
	now := time.Now()
	clock, err := w.file.loadClock(ctx, now)
	if err == nil {
		err = w.file.saveClock(ctx, clock)
	}
	if err != nil {
		return err
	}
	w.clock = clock
	w.clockRead = now
	return nil
}

// commit writes b in one transaction, which begins with first unless that is nil.
func (w *Writer) commit(ctx context.Context, b *batch, first func(*sql.Tx) error) error {
	var left refusals
	err := w.file.update(ctx, func(tx *sql.Tx) (err error) {
		if first != nil {
			if err := first(tx); err != nil {
				return err
			}
		}
		left, err = b.write(ctx, w.file.DB, tx)
		return err
	})
	if err != nil {
		return err
	}
	w.file.committed(b, left)
	w.file.trimWAL(ctx)
	if left.cause != nil && left.cause.Error() != w.loggedRefusal {
		w.opts.Log.Warn("the database refused some rows for good, and stored the others", "cause", left.cause)
		w.loggedRefusal = left.cause.Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost += left.requests.lost()
	w.lostReadings += left.readings
	return nil
}

// dropHead makes room in the queue, once the backlog's head is safe.
func (w *Writer) dropHead() {
	head := w.backlog.head()
	w.mu.Lock()
	w.waiting -= len(head.requests)
	w.readings -= len(head.readings)
	w.mu.Unlock()
	w.backlog.dropHead()
}

// countLost notes requests that were lost after they had left the queue, with the
// rows that say so in the database.
func (w *Writer) countLost(requests int64, rows counters) {
	w.backlog.counters.addAll(rows)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost += requests
}

// open keeps the heartbeat going meanwhile, as traffic flows during a migration.
func (w *Writer) open(ctx context.Context) error {
	for _, f := range w.vacating {
		// Two WALs for one file would corrupt it.
		if f.files.mainInPlace() {
			return errorOfKind(ErrLocked,
				"database %s was parted from its -wal or -shm, and another program still uses them", w.opts.Path)
		}
	}
	var err error
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		err = w.panics.Run(func() (err error) {
			if w.file == nil {
				if w.file, err = watchLive(w.opts.Path); err != nil {
					return err
				}
			}
			return w.file.connect(ctx, w.keys)
		})
	}()
	for !closedWithin(opened, retryEvery) {
		w.tick()
	}
	if err != nil && ctx.Err() != nil {
		return errorOfKind(ErrLocked, "database %s was still being opened or migrated", w.opts.Path)
	}
	return err
}

// vacate lets go of files that were moved, replaced or deleted.
func (w *Writer) vacate(ctx context.Context) {
	if w.file != nil && !w.file.inPlace() {
		w.opts.Log.Warn("the database was moved, replaced or deleted; tacho opens its path anew", "path", w.opts.Path)
		w.vacating = append(w.vacating, w.file)
		w.file = nil
		w.clock = nil
	}
	w.vacating = slices.DeleteFunc(w.vacating, func(f *liveFile) bool {
		done := f.vacate(ctx)
		if done {
			w.closeVacated(f)
		}
		return done
	})
}

func (w *Writer) closeVacated(f *liveFile) {
	if len(f.walOnly) > 0 && !f.files.hasWAL() {
		w.opts.Log.Warn("the database left without its last records", "records", f.walRequests)
		w.countLost(f.walRequests, f.walOnly)
	}
	_ = f.close() // what that could lose is counted
}
