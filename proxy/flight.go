package proxy

import (
	"sync"
	"time"

	"tacho/store/record"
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
	f.advance()
	if len(f.meters) == 0 {
		f.area = 0 // keeps the sum precise over months
	}
	if f.meters == nil {
		f.meters = map[*meter]struct{}{}
	}
	f.meters[m] = struct{}{}
	return ticket{at: f.changed, area: f.area, concurrency: int64(len(f.meters))}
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

// Live describes the requests in flight.
func (p *Proxy) Live() []record.Live {
	p.flight.mu.Lock()
	defer p.flight.mu.Unlock()
	live := make([]record.Live, 0, len(p.flight.meters))
	for m := range p.flight.meters {
		// These fields do not change while the request is in flight.
		r := m.rec
		l := record.Live{Phase: record.Working, Request: record.Request{
			StartedAt: r.StartedAt,
			Upstream:  r.Upstream,
			Model:     r.Model,
			Client:    r.Client,
			UserAgent: r.UserAgent,
			Address:   r.Address,
			KeyHash:   r.KeyHash,
			MaxTokens: r.MaxTokens,
			CapState:  r.CapState,
		}}
		if m.streaming {
			l.CompletionTokens = record.Some(m.tokens.Load())
			l.Phase = record.Waiting
		}
		if m.streaming && m.answering.Load() {
			l.Phase = record.Answering
		} else if l.CompletionTokens.V > 0 {
			l.Phase = record.Thinking
		}
		live = append(live, l)
	}
	return live
}

// uses reports whether requests are in flight for the model, and for others. The
// empty name is any model.
func (f *flight) uses(model string) (this, others bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for m := range f.meters {
		same := model == "" || record.ModelName(m.rec.Model) == model
		this = this || same
		others = others || !same
	}
	return this, others
}
