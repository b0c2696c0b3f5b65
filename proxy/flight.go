package proxy

import (
	"sync"
	"time"
)

// A flight counts the requests that an upstream is working on.
type flight struct {
	mu      sync.Mutex
	meters  map[*meter]struct{}
	area    float64 // requests × seconds, up to changed
	changed time.Time
}

// A ticket is a request's entry into a flight.
type ticket struct {
	at          time.Time
	area        float64
	concurrency int64
}

func (f *flight) advance() {
	now := time.Now()
	f.area += float64(len(f.meters)) * now.Sub(f.changed).Seconds()
	f.changed = now
}

func (f *flight) enter(m *meter) ticket {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.advance(); len(f.meters) == 0 {
		f.area = 0 // keeps the sum precise over months
	}
	if f.meters == nil {
		f.meters = map[*meter]struct{}{}
	}
	f.meters[m] = struct{}{}
	return ticket{f.changed, f.area, int64(len(f.meters))}
}

// leave returns the mean concurrency that the request lived through.
func (f *flight) leave(m *meter, t ticket) float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
	delete(f.meters, m)
	if life := f.changed.Sub(t.at).Seconds(); life > 0 {
		return (f.area - t.area) / life
	}
	return float64(t.concurrency)
}

// InFlight is the number of requests that the upstream is working on.
func (p *Proxy) InFlight() int {
	p.flight.mu.Lock()
	defer p.flight.mu.Unlock()
	return len(p.flight.meters)
}

// only reports whether no request in flight is for another model.
func (f *flight) only(model string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for m := range f.meters {
		if m.rec.Model != model {
			return false
		}
	}
	return true
}
