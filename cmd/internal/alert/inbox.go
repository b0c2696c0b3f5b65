package alert

import (
	"sync"
	"time"

	"tacho/store/record"
)

const (
	// judgeAfter is how many new requests bring the next judgement forward, so that
	// each is judged before a window has to let it go.
	judgeAfter = maxRequests / 2
	// maxArrivals of each sort wait for a judgement that is late. Further ones are dropped.
	maxArrivals = 2 * maxRequests
)

// Arrivals are what the proxies gave since the last judgement.
type arrivals struct {
	requests []*record.Request
	samples  []record.ServerSample
	traits   []record.Trait
	// droppedAt is when a request last found no room.
	droppedAt time.Time
}

// An inbox is all of an [Alerter] that traffic touches.
type inbox struct {
	mu       sync.Mutex
	arrivals arrivals
	filling  signal
}

// Request takes r, which the caller must not change afterwards. It never waits.
func (b *inbox) Request(r *record.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.arrivals.requests) >= maxArrivals {
		b.arrivals.droppedAt = time.Now()
		return
	}
	b.arrivals.requests = append(b.arrivals.requests, r)
	if len(b.arrivals.requests) == judgeAfter {
		b.filling.raise()
	}
}

// ServerSample takes s.
func (b *inbox) ServerSample(s record.ServerSample) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.arrivals.samples) < maxArrivals {
		b.arrivals.samples = append(b.arrivals.samples, s)
	}
}

// Traits takes them, changed or not.
func (b *inbox) Traits(traits []record.Trait) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.arrivals.traits) < maxArrivals {
		b.arrivals.traits = append(b.arrivals.traits, traits...)
	}
}

func (b *inbox) take() arrivals {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.arrivals
	b.arrivals = arrivals{}
	return taken
}

// A signal wakes a loop, once for however many calls. It has room for one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
