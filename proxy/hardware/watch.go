package hardware

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tacho/internal/contain"
	"tacho/store/record"
)

const (
	// maxStep is the longest time between two readings that is still bridged.
	maxStep = 15 * time.Second
	// maxRefresh is the same for an exporter, which repeats a reading until its next.
	maxRefresh = 150 * time.Second
	// retryAfter spares a machine without a driver a search each second.
	retryAfter = 10 * time.Second
	// hungAfter is how long Stop waits for the driver.
	hungAfter = time.Second
)

var errGPUMissing = errors.New("a GPU is missing; compare `nvidia-smi -L` or `amd-smi list` with the gpus setting")

// WatchOptions configure a [Watcher]. Its callbacks run one at a time.
type WatchOptions struct {
	Source Source
	// GPUs are indices or UUIDs. None means all the cards.
	GPUs []string
	// Every is the time between readings.
	Every time.Duration
	// Sample gets each GPU's readings summed up every [record.SampleEvery].
	Sample func(record.GPUSample)
	// Traits gets the GPUs' description when it changes.
	Traits func(record.Traits)
	// Fault is called when the GPUs cannot be read, once for each cause in a row.
	Fault func(error)
	// Log is told of a panic, which costs one reading or one callback. Nil means
	// [slog.Default].
	Log *slog.Logger
}

// A Watcher samples GPUs in the background.
type Watcher struct {
	opts     WatchOptions
	stop     context.CancelFunc
	done     chan struct{}
	stopOnce sync.Once
	guard    *contain.Guard
	release  func() // lets go of the source

	mu      sync.Mutex // not held while reading, which may hang
	stopped bool
	tracks  map[string]*track
	traits  record.Traits
	fault   string
}

// Watch samples until Stop is called.
func Watch(opts WatchOptions) *Watcher {
	w := newWatcher(opts)
	afterFailure := retryAfter
	if source, ok := opts.Source.(supervised); ok {
		w.release = source.hold()
		afterFailure = opts.Every
	}
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go w.loop(ctx, afterFailure)
	return w
}

func newWatcher(opts WatchOptions) *Watcher {
	return &Watcher{
		opts:    opts,
		done:    make(chan struct{}),
		guard:   contain.NewGuard(opts.Log, "sampling the GPUs"),
		release: func() {},
		tracks:  map[string]*track{},
	}
}

func (w *Watcher) loop(ctx context.Context, afterFailure time.Duration) {
	defer close(w.done)
	for {
		// One reading begins after Stop, to close the last sample at the right time.
		last := ctx.Err() != nil
		found := false
		w.guard.Do(func() { found = w.step() })
		if last {
			return
		}
		wait := w.opts.Every
		if !found {
			wait = afterFailure
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if !found {
				return
			}
		}
	}
}

// Stop hands over what is sampled so far. No callback runs after it returns. It
// may be called again.
func (w *Watcher) Stop() {
	w.stopOnce.Do(func() {
		w.stop()
		select {
		case <-w.done:
		case <-time.After(hungAfter):
		}
		defer w.release()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stopped = true
		for _, t := range w.tracks {
			t.flush(w.emit)
		}
	})
}

func (w *Watcher) emit(sample record.GPUSample) {
	w.guard.Do(func() { w.opts.Sample(sample) })
}

// read returns the watched GPUs.
func (w *Watcher) read() (gpus []reading, err error) {
	if !w.guard.Do(func() { gpus, err = w.opts.Source.read(context.Background()) }) {
		return nil, errors.New("tacho failed while reading the GPUs")
	}
	gpus = watched(gpus, w.opts.GPUs)
	if err == nil && len(gpus) < max(len(w.opts.GPUs), 1) {
		err = errGPUMissing
	}
	return gpus, err
}

// watched keeps the GPUs that are named. With no names it keeps all, but for a processor's
// graphics beside a card.
func watched(gpus []reading, names []string) []reading {
	if len(names) > 0 {
		return slices.DeleteFunc(gpus, func(r reading) bool { return !slices.ContainsFunc(names, r.is) })
	}
	if slices.ContainsFunc(gpus, func(r reading) bool { return !r.Integrated }) {
		return slices.DeleteFunc(gpus, func(r reading) bool { return r.Integrated })
	}
	return gpus
}

// step takes one reading, and reports whether it found any GPU.
func (w *Watcher) step() bool {
	gpus, err := w.read()
	now := time.Now()
	if err == nil && len(gpus) < len(w.tracks) {
		err = errGPUMissing
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return false
	}
	if err == nil {
		w.fault = ""
	} else if err.Error() != w.fault {
		w.fault = err.Error()
		w.guard.Do(func() { w.opts.Fault(err) })
	}
	// A GPU that was not read starts afresh, so that no sample bridges the gap.
	for uuid, t := range w.tracks {
		if !slices.ContainsFunc(gpus, func(r reading) bool { return r.UUID == uuid }) {
			t.flush(w.emit)
			*t = track{}
		}
	}
	for _, r := range gpus {
		if w.tracks[r.UUID] == nil {
			w.tracks[r.UUID] = &track{}
		}
		w.tracks[r.UUID].add(r, now, w.emit)
	}
	if len(gpus) == 0 {
		return false
	}
	if traits := gpuTraits(gpus); !maps.Equal(traits, w.traits) {
		w.traits = traits
		w.guard.Do(func() { w.opts.Traits(traits) })
	}
	return true
}
