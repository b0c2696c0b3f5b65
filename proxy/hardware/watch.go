package hardware

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tacho/store/record"
)

const (
	// maxStep is the longest time between two readings that is still bridged.
	maxStep = 15 * time.Second
	// retryAfter spares a machine without a driver a search each second.
	retryAfter = 10 * time.Second
	// hungAfter is how long Stop waits for the driver.
	hungAfter = time.Second
)

// WatchOptions configure a [Watcher]. Its callbacks run one at a time.
type WatchOptions struct {
	Source Source
	// GPUs are indices or UUIDs. None means all.
	GPUs []string
	// Every is the time between readings.
	Every time.Duration
	// Sample gets each GPU's readings summed up every [record.SampleEvery].
	Sample func(record.GPUSample)
	// Traits gets the GPUs' description when it changes.
	Traits func(record.Traits)
	// Fault is called when the GPUs cannot be read, once for each cause in a row.
	Fault func(error)
}

// A Watcher samples GPUs in the background.
type Watcher struct {
	opts WatchOptions
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex // not held while reading, which may hang
	stopped bool
	tracks  map[string]*track
	traits  record.Traits
	fault   string
}

// Watch samples until Stop is called.
func Watch(opts WatchOptions) *Watcher {
	w := &Watcher{opts: opts, done: make(chan struct{}), tracks: map[string]*track{}}
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go func() {
		defer close(w.done)
		// The reading after Stop closes the last sample at the right time.
		for w.step() && ctx.Err() == nil || w.pause(ctx) {
			select {
			case <-ctx.Done():
			case <-time.After(opts.Every):
			}
		}
	}()
	return w
}

// pause waits after a failure, and reports whether to go on.
func (w *Watcher) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryAfter):
		return true
	}
}

// Stop hands over what is sampled so far. No callback runs after it returns.
func (w *Watcher) Stop() {
	w.stop()
	select {
	case <-w.done:
	case <-time.After(hungAfter):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	for _, t := range w.tracks {
		t.flush(w.opts.Sample)
	}
}

// step takes one reading, and reports whether it found any GPU.
func (w *Watcher) step() bool {
	all, err := w.opts.Source.read(context.Background())
	now := time.Now()
	gpus := slices.DeleteFunc(all, func(r reading) bool { return len(w.opts.GPUs) > 0 && !slices.ContainsFunc(w.opts.GPUs, r.is) })
	if err == nil && len(gpus) < max(len(w.opts.GPUs), len(w.tracks), 1) {
		err = errors.New("a GPU is missing; compare `nvidia-smi -L` with the gpus setting")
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
		w.opts.Fault(err)
	}
	for uuid, t := range w.tracks {
		if !slices.ContainsFunc(gpus, func(r reading) bool { return r.uuid == uuid }) {
			t.flush(w.opts.Sample)
			*t = track{}
		}
	}
	for _, r := range gpus {
		if w.tracks[r.uuid] == nil {
			w.tracks[r.uuid] = &track{}
		}
		w.tracks[r.uuid].add(r, now, w.opts.Sample)
	}
	if len(gpus) == 0 {
		return false
	}
	if traits := gpuTraits(gpus); !maps.Equal(traits, w.traits) {
		w.traits = traits
		w.opts.Traits(traits)
	}
	return true
}
