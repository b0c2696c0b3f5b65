package store

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tacho/store/record"
)

const (
	// DefaultQueue is how many requests wait for a blocked disk before any is
	// lost: about 100 MB, or 15 minutes at 100 requests a second.
	DefaultQueue = 100_000

	flushEvery = 200 * time.Millisecond
	retryEvery = time.Second
	// closePatience is how long Close waits for a blocked disk.
	closePatience = 5 * time.Second
	// maxBatch keeps the write lock short for other processes.
	maxBatch = 2000
)

// WriterOptions configure a [Writer].
type WriterOptions struct {
	Path string
	// Upstreams are those whose uptime the writer's heartbeats record.
	Upstreams []string
	Queue     int
	// Retention is how long requests and samples are kept. Zero means forever.
	Retention time.Duration
	Log       *slog.Logger
}

// A Writer stores records in the background. Its methods never wait for the
// disk. While the database cannot be written it keeps trying, and queues; what
// does not fit is counted as lost.
type Writer struct {
	opts   WriterOptions
	hasher atomic.Pointer[hasher]
	wake   chan struct{}
	stop   chan struct{}
	done   chan struct{}

	mu       sync.Mutex
	queue    batch
	waiting  int // requests in queue and backlog
	readings int // likewise
	lost     int64
	fault    error
	// retiredAt is when Retire was first called, or zero.
	retiredAt time.Time

	// The rest belongs to the goroutine that runs loop.
	db                 *DB
	file               os.FileInfo
	backlog            batch
	heartbeat          heartbeat
	loggedLost         int64
	started, nextPrune time.Time
}

// NewWriter starts a writer. It does not fail: see [Writer.Health].
func NewWriter(opts WriterOptions) *Writer {
	w := &Writer{opts: opts, started: time.Now(), wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	// Until a database opens, hashes use a key that a new database then adopts.
	w.hasher.Store(newHasher(newKey()))
	w.flush(true)
	go w.loop()
	return w
}

// Request queues r, which the caller must not change afterwards.
func (w *Writer) Request(r *record.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting >= w.opts.Queue {
		w.lost++
		w.queue.count(r.Upstream, time.Now()).Lost++
		return
	}
	w.waiting++
	if w.queue.requests = append(w.queue.requests, r); len(w.queue.requests) == min(maxBatch, w.opts.Queue/2) {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// Other counts a request to a path that generates nothing.
func (w *Writer) Other(upstream string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue.count(upstream, time.Now()).Other++
}

// Retire tells the writer that a successor now serves and writes to the same
// file. From now on it records no uptime and prunes nothing, but it still stores
// records until it is closed.
func (w *Writer) Retire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retiredAt.IsZero() {
		w.retiredAt = time.Now()
	}
}

// Health is the state of a [Writer].
type Health struct {
	// Fault is why nothing can be written now, or nil.
	Fault  error
	Queued int
	// Lost counts since the writer started.
	Lost int64
}

// Health returns the writer's state.
func (w *Writer) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Health{w.fault, w.waiting, w.lost}
}

// Close writes everything that is queued. Its error says what was lost.
func (w *Writer) Close() error {
	close(w.stop)
	<-w.done
	// Waiting is no use if the database never opened.
	for deadline := time.Now().Add(closePatience); !w.flush(true) && w.db != nil && time.Now().Before(deadline); {
		time.Sleep(flushEvery)
	}
	var err error
	if w.db != nil {
		err = w.db.Close()
	}
	if h := w.Health(); h.Fault != nil && h.Queued > 0 {
		return fmt.Errorf("%d records were lost: %w", int64(h.Queued)+h.Lost, h.Fault)
	}
	return err
}

func (w *Writer) loop() {
	defer close(w.done)
	for wait, wake := flushEvery, w.wake; ; {
		select {
		case <-w.stop:
			return
		case <-wake:
		case <-time.After(wait):
		}
		if wait, wake = flushEvery, w.wake; !w.flush(false) {
			wait, wake = retryEvery, nil
		}
	}
}

// flush writes what is queued, and reports whether all is well.
func (w *Writer) flush(force bool) bool {
	w.mu.Lock()
	w.backlog.take(&w.queue)
	wasFaulty := w.fault != nil
	now := time.Now()
	retiredAt := w.retiredAt
	w.mu.Unlock()

	if !retiredAt.IsZero() {
		w.heartbeat.end(retiredAt)
	}
	due := w.heartbeat.tick(now) || w.pruneDue()
	if !force && !due && !wasFaulty && w.backlog.empty() {
		return true
	}
	err := w.write(context.Background())

	w.mu.Lock()
	previous, lost := w.fault, w.lost
	w.fault = err
	w.mu.Unlock()
	switch {
	case err != nil && (previous == nil || previous.Error() != err.Error()):
		w.opts.Log.Error("not recording; traffic is still forwarded, and tacho keeps trying", "cause", err)
	case err == nil && previous != nil:
		w.opts.Log.Info("recording again")
	}
	// Say so when losses start, then ever more rarely, and give the sum at the end.
	if lost > w.loggedLost && (err == nil || lost >= 2*w.loggedLost) {
		w.opts.Log.Warn("records were lost because the queue was full", "lost", lost)
		w.loggedLost = lost
	}
	return err == nil
}

func (w *Writer) write(ctx context.Context) error {
	if err := w.connect(ctx); err != nil {
		return err
	}
	for {
		n, err := w.backlog.write(ctx, w.db, &w.heartbeat, w.opts.Upstreams)
		if err != nil {
			return err
		}
		w.mu.Lock()
		w.waiting, w.readings = w.waiting-n, len(w.queue.readings)
		w.mu.Unlock()
		if err := w.prune(ctx); err != nil || w.backlog.empty() {
			return err
		}
	}
}

// connect opens the database, again if its file was deleted or replaced: SQLite
// would go on writing to one that nobody can read.
func (w *Writer) connect(ctx context.Context) error {
	if w.db != nil {
		if now, err := os.Stat(w.db.path); err == nil && os.SameFile(now, w.file) {
			return nil
		}
		_ = w.db.Close() // the file is gone
		w.db = nil
	}
	db, err := create(ctx, w.opts.Path, retryEvery, w.hasher.Load().key)
	if err != nil {
		return err
	}
	key, err := db.hashKey(ctx)
	if err == nil {
		w.file, err = os.Stat(db.path)
	}
	if err != nil {
		_ = db.Close() // err says more
		return err
	}
	w.db = db
	w.hasher.Store(newHasher(key))
	return nil
}
