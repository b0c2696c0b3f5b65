package hardware

import (
	"context"
	"errors"
	"sync"
	"time"
)

// The reasons why GPUs that can be read give no power for a span.
var (
	ErrStale = errors.New("dcgm-exporter took no reading during a run. By default it takes one every 30 s; " +
		"start it with `--collect-interval 1000`, or raise --output-tokens")
	ErrTooShort = errors.New("a run ended before the GPUs were read; raise --output-tokens")
)

const (
	// firstPoll is early so that a short run gets a reading too.
	firstPoll = 50 * time.Millisecond
	// settleTime is how far back a power reading can reach: since Ampere, most
	// boards give the mean of the last second.
	settleTime = time.Second
)

// A Meter measures the power of GPUs over spans, from readings that are known to
// have been taken within them.
type Meter struct {
	watcher *Watcher // reads for it, and never samples
}

// NewMeter returns a meter that reads at least once in opts.Every while it
// measures. Of the callbacks it uses only Traits, from the goroutine that ends a
// span.
func NewMeter(opts WatchOptions) *Meter {
	watcher := newWatcher(opts)
	if source, ok := opts.Source.(supervised); ok {
		// The driver can take longer to start than a span lasts.
		watcher.release = source.hold()
	}
	return &Meter{watcher: watcher}
}

// Close lets go of the source.
func (m *Meter) Close() { m.watcher.release() }

// Start begins a span. What it returns ends it, and gives the sum of the GPUs'
// mean power in watts.
func (m *Meter) Start() (stop func() (float64, error)) {
	span := &powerSpan{boards: map[string]*board{}}
	ctx, cancel := context.WithCancel(context.Background())
	ready := make(chan struct{})
	go m.poll(ctx, span, ready)
	select {
	case <-ready:
	case <-time.After(hungAfter):
	}
	span.begin()
	return func() (float64, error) {
		cancel()
		span.mu.Lock()
		defer span.mu.Unlock()
		if len(span.latest) > 0 {
			m.watcher.opts.Traits(gpuTraits(span.latest))
		}
		return span.watts()
	}
}

// poll closes ready after its first reading, against which the next is seen to be new.
func (m *Meter) poll(ctx context.Context, span *powerSpan, ready chan<- struct{}) {
	span.add(m.watcher.read())
	close(ready)
	for wait := firstPoll; ; wait *= 2 {
		wait = min(wait, m.watcher.opts.Every)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		span.add(m.watcher.read())
	}
}

// A powerSpan gathers the readings of one span.
type powerSpan struct {
	mu      sync.Mutex
	started time.Time
	boards  map[string]*board
	latest  []reading
	fault   error
}

// A board is one GPU's part of a span.
type board struct {
	last reading
	// early are the readings within settleTime of the start.
	early, settled mean
}

func (s *powerSpan) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = time.Now()
}

func (s *powerSpan) add(gpus []reading, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && len(gpus) < len(s.boards) {
		err = errGPUMissing
	}
	if err != nil {
		s.fault = err
		return
	}
	s.latest = gpus
	for _, r := range gpus {
		b := s.boards[r.UUID]
		if b == nil {
			s.boards[r.UUID] = &board{last: r}
			continue
		}
		repeated := r.Cached && r.PowerW == b.last.PowerW && r.EnergyJ == b.last.EnergyJ
		b.last = r
		switch {
		case repeated:
		case time.Since(s.started) < settleTime:
			b.early.add(r.InstantW.Or(r.PowerW), 1)
		default:
			b.settled.add(r.PowerW, 1)
		}
	}
}

func (s *powerSpan) watts() (float64, error) {
	if s.fault != nil {
		return 0, s.fault
	}
	if len(s.boards) == 0 {
		return 0, errors.New("the GPUs' driver or exporter did not answer in time")
	}
	var sum float64
	for _, b := range s.boards {
		watts := b.settled.value().Or(b.early.value())
		if !watts.Known {
			return 0, whyNoPower(&b.last)
		}
		sum += watts.V
	}
	return sum, nil
}

func whyNoPower(last *reading) error {
	switch {
	case !last.PowerW.Known:
		return errors.New("a GPU does not report its power")
	case last.Cached:
		return ErrStale
	}
	return ErrTooShort
}
