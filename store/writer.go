package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"tacho/internal/contain"
	"tacho/internal/wait"
	"tacho/store/record"
)

const (
	// DefaultQueue is how many requests wait for a blocked disk before any is
	// lost: about 100 MB, or 15 minutes at 100 requests a second.
	DefaultQueue = 100_000

	flushEvery = 200 * time.Millisecond
	retryEvery = time.Second
	// openPatience is how long NewWriter waits for a database that exists, and
	// createPatience how much longer for a new one, which callers expect to find.
	openPatience   = 500 * time.Millisecond
	createPatience = 3 * time.Second
	// closePatience is how long Close waits for a lock or a migration.
	closePatience = 5 * time.Second
	// retiredPatience is how long a retired writer's Close waits for any disk to take
	// its records. Its successor serves meanwhile.
	retiredPatience = 30 * time.Second
	// maxBatch keeps the write lock short for other processes.
	maxBatch = 2000
)

// WriterOptions configure a [Writer].
type WriterOptions struct {
	// Path is the SQLite file. What cannot be stored at exit is kept in files named after it.
	Path string
	// Backend, if set, gets the records in place of that file. Path is still needed.
	Backend Backend
	// Upstreams are those whose uptime the writer's heartbeats record.
	Upstreams []string
	// Queue is how many requests may wait for the disk. Zero means [DefaultQueue].
	Queue int
	// Retention is how long requests and samples are kept. Zero means forever.
	Retention time.Duration
	// HashKey, if set, is what secrets are hashed under, in place of the database's own key.
	// Hosts that share one give a client the same hash. A Backend is not told of it.
	HashKey string
	// Sent says that a [Sender] copies the file to a central store. The file then keeps track of what is unsent.
	Sent bool
	// Log is told of faults and losses. Nil means [slog.Default].
	Log *slog.Logger
}

// A Writer stores records in the background. Its methods never wait for the
// disk. While the database cannot be written it keeps trying, and queues; what
// does not fit is counted as lost. What is still queued at Close is kept in a file,
// from which another Writer of that database stores it.
type Writer struct {
	opts    WriterOptions
	backend Backend
	keys    *keyring
	// panics makes a fault of one, as recording must not stop the traffic.
	panics *contain.Guard
	wake   chan struct{}
	stop   chan struct{}
	done   chan struct{}
	close  func() error
	// errands are run between writes.
	errands chan func()

	mu           sync.Mutex
	queue        batch
	waiting      int // requests in queue and backlog
	readings     int // likewise
	lost         int64
	lostReadings int64
	fault        error
	// retiredAt is when Retire was first called, or zero.
	retiredAt time.Time

	// The rest belongs to the goroutine that runs loop.
	backlog   batch
	heartbeat heartbeat
	shelf     shelf
	nextScan  time.Time

	loggedFault        string
	loggedRefusal      string
	loggedLost         int64
	loggedLostReadings int64
}

// NewWriter starts a writer. It does not fail, and waits only briefly for the
// database to open: see [Writer.Health].
func NewWriter(opts WriterOptions) *Writer {
	if opts.Queue <= 0 {
		opts.Queue = DefaultQueue
	}
	opts.Retention = max(opts.Retention, 0)
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if path, err := filepath.Abs(opts.Path); err == nil {
		opts.Path = path
	}
	w := &Writer{
		opts:    opts,
		backend: opts.Backend,
		keys:    newKeyring(opts.HashKey),
		panics:  contain.NewGuard(opts.Log, "a write to the database"),
		wake:    make(chan struct{}, 1),
		errands: make(chan func()),
		stop:    make(chan struct{}),
		done:    make(chan struct{}),
		fault:   fmt.Errorf("database %s is still being opened or migrated; records wait until then", opts.Path),
		shelf:   newShelf(opts.Path),
	}
	file := &fileBackend{path: opts.Path, sharedKey: opts.HashKey, sent: opts.Sent, log: opts.Log, lost: w.countLost}
	if w.backend == nil {
		w.backend = file
	}
	opening, stopOpening := context.WithCancel(context.Background())
	w.close = sync.OnceValue(func() error { return w.shutDown(stopOpening) })

	tried := make(chan struct{})
	go w.loop(opening, tried)
	if !wait.Closed(tried, openPatience) && file.creating.Load() {
		wait.Closed(tried, createPatience)
	}
	return w
}

// Request queues r, which the caller must not change afterwards.
func (w *Writer) Request(r *record.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting >= w.opts.Queue {
		w.lost++
		w.queue.counters.lose(r.Upstream, time.Now())
		return
	}
	w.waiting++
	w.queue.requests = append(w.queue.requests, r)
	if len(w.queue.requests) == min(maxBatch, w.opts.Queue/2) {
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
	w.queue.counters.add(time.Now(), record.Counters{Upstream: upstream, Other: 1})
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
	// Lost counts requests since the writer started.
	Lost int64
	// LostReadings counts everything else, such as samples and probes' results.
	LostReadings int64
}

// Health returns the writer's state.
func (w *Writer) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Health{Fault: w.fault, Queued: w.waiting, Lost: w.lost, LostReadings: w.lostReadings}
}

// Close writes everything that is queued, or else keeps it for the next writer. Its
// error says what was lost, or what waits for a database that needs a person's help.
func (w *Writer) Close() error { return w.close() }
