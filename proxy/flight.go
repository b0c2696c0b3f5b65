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
	at   time.Time
	area float64
}

func (f *flight) advance() {
	now := time.Now()
	f.area += float64(len(f.meters)) * now.Sub(f.changed).Seconds()
	f.changed = now
}

// enter notes the concurrency at the request's arrival in its record.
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
	m.rec.Concurrency = record.Some(int64(len(f.meters)))
	return ticket{at: f.changed, area: f.area}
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
	return float64(m.rec.Concurrency.V)
}

// InFlight is the number of requests that the upstream is working on.
func (p *Proxy) InFlight() int {
	p.flight.mu.Lock()
	defer p.flight.mu.Unlock()
	return len(p.flight.meters)
}

// Live describes the requests in flight.
func (p *Proxy) Live() []record.Live {
	runtime := p.prober.Server().Runtime
	p.flight.mu.Lock()
	defer p.flight.mu.Unlock()
	live := make([]record.Live, 0, len(p.flight.meters))
	for m := range p.flight.meters {
		live = append(live, m.live(runtime))
	}
	return live
}

// live needs the flight's lock.
func (m *meter) live(runtime record.Runtime) record.Live {
	// These fields do not change while the request is in flight.
	r := m.rec
	l := record.Live{Phase: record.Working, Request: record.Request{
		ID:          r.ID,
		StartedAt:   r.StartedAt,
		Upstream:    r.Upstream,
		Model:       r.Model,
		Client:      r.Client,
		UserAgent:   r.UserAgent,
		Address:     r.Address,
		KeyHash:     r.KeyHash,
		User:        r.User,
		Preset:      r.Preset,
		Purpose:     r.Purpose,
		API:         r.API,
		Stream:      record.Some(m.streaming),
		MaxTokens:   r.MaxTokens,
		CapState:    r.CapState,
		Concurrency: r.Concurrency,
		Thinking:    r.Thinking,
		Runtime:     runtime,
	}}
	if at := m.forwarded.at.Load(); at != nil {
		l.ForwardedMS = record.Millis(at.Sub(r.StartedAt))
	}
	if m.streaming {
		m.progress.describe(&l)
	}
	// It is read last, so that no token comes after it.
	l.LatencyMS = record.Millis(time.Since(r.StartedAt))
	return l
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
