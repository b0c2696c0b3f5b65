package store

import (
	"context"
	"errors"
	"time"

	"tacho/internal/wait"
)

// loop runs until the writer is closed. It closes tried after the first flush.
// The opening context ends a migration; a write is never cut short.
func (w *Writer) loop(opening context.Context, tried chan<- struct{}) {
	defer close(w.done)
	err := w.flush(opening, true)
	close(tried)
	for {
		pause, wake := flushEvery, w.wake
		if err != nil {
			pause, wake = retryEvery, nil
		}
		if stopped := w.rest(pause, wake); stopped {
			return
		}
		err = w.flush(opening, err != nil)
	}
}

// rest runs errands until the next flush is due.
func (w *Writer) rest(pause time.Duration, wake <-chan struct{}) (stopped bool) {
	due := time.After(pause)
	for {
		select {
		case <-w.stop:
			return true
		case errand := <-w.errands:
			errand()
		case <-wake:
			return false
		case <-due:
			return false
		}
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
	err := w.writeHead(opening, force)
	for err == nil && !w.backlog.empty() {
		err = w.writeHead(opening, false)
	}
	return err
}

// writeHead stores one batch. The database may have been replaced since the last, by one
// with another key, so it is opened first.
func (w *Writer) writeHead(opening context.Context, force bool) error {
	if err := w.open(opening); err != nil {
		return err
	}
	ctx := context.WithoutCancel(opening)
	// What was kept is older than the backlog, so it goes first.
	if err := w.storeKept(ctx); err != nil {
		return err
	}
	if len(w.backlog.requests) == 0 {
		w.backend.Sync(ctx)
	}
	if force || !w.backlog.empty() {
		head := w.keys.rehash(w.backlog.head())
		if _, err := w.store(ctx, head.forBackend()); err != nil {
			return err
		}
		w.dropHead()
	}
	if !w.heartbeat.ended {
		w.backend.Prune(ctx, w.opts.Retention)
	}
	return nil
}

// store hands b to the backend, and counts what that refuses.
func (w *Writer) store(ctx context.Context, b *Batch) (Receipt, error) {
	receipt, err := w.backend.Store(ctx, b)
	if err != nil {
		return Receipt{}, err
	}
	if receipt.Refusal != nil && receipt.Refusal.Error() != w.loggedRefusal {
		w.opts.Log.Warn("the database refused some rows for good, and stored the others", "cause", receipt.Refusal)
		w.loggedRefusal = receipt.Refusal.Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost += receipt.RefusedRequests
	w.lostReadings += receipt.RefusedOthers
	return receipt, nil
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
// rows that say so in the database. A backend may call it only from within its methods.
func (w *Writer) countLost(requests int64, rows counters) {
	w.backlog.counters.addAll(rows)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost += requests
}

// open keeps the heartbeat going meanwhile, as traffic flows during a migration.
func (w *Writer) open(ctx context.Context) error {
	var err error
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		err = w.panics.Run(func() error { return w.backend.Open(ctx, w.keys) })
	}()
	for !wait.Closed(opened, retryEvery) {
		w.tick()
	}
	return err
}
