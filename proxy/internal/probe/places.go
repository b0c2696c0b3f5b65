package probe

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// settle is how long llama-swap may take to free a place after the reply.
	settle = 50 * time.Millisecond
	// maxWay is how long probes keep away for one request. It has been let in or
	// turned away long before, though its reply may take minutes.
	maxWay = 2 * time.Second
)

// A place is the one that a probe takes among the few requests that llama-swap
// lets in for a model. Its limit is not on any page.
type place struct {
	// mu is held by a probe, or shared by the requests that probes make way for.
	mu    sync.RWMutex
	taken atomic.Bool
	freed atomic.Pointer[time.Time]
}

// take reports whether a probe may go out. If so, free must follow.
func (p *place) take() bool {
	if !p.mu.TryLock() {
		return false
	}
	p.taken.Store(true)
	return true
}

func (p *place) free() {
	p.freed.Store(new(time.Now().Add(settle)))
	p.taken.Store(false)
	p.mu.Unlock()
}

// HeldAPlace reports whether a probe has counted against llama-swap's limit on
// requests at any moment since the given one.
func (p *Prober) HeldAPlace(since time.Time) bool {
	if p.place.taken.Load() {
		return true
	}
	freed := p.place.freed.Load()
	return freed != nil && freed.After(since)
}

// MakeWay returns once no probe counts against llama-swap's limit. No other goes
// out until resume is called, or for maxWay.
func (p *Prober) MakeWay() (resume func()) {
	p.place.mu.RLock()
	if freed := p.place.freed.Load(); freed != nil {
		time.Sleep(time.Until(*freed))
	}
	release := sync.OnceFunc(p.place.mu.RUnlock)
	timer := time.AfterFunc(maxWay, release)
	return func() {
		timer.Stop()
		release()
	}
}
