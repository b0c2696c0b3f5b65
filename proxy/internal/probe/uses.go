package probe

import (
	"maps"
	"time"

	"tacho/store/record"
)

// A use is the latest traffic under one name.
type use struct {
	at          time.Time
	fingerprint string
}

// Used notes traffic to a model, and its reply's fingerprint if it has ended.
func (p *Prober) Used(model, fingerprint string) {
	now := time.Now()
	_, listed := p.Server().resolve(model)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range [...]string{"", record.ModelName(model)} {
		u, known := p.uses[name]
		if !known && !listed && len(p.uses) >= maxModels {
			continue
		}
		if fingerprint != "" && fingerprint != u.fingerprint {
			u.fingerprint = fingerprint
			p.stale.Store(true)
		}
		u.at = now
		p.uses[name] = u
	}
}

func (p *Prober) allUses() map[string]use {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.uses)
}

// usesOf returns those under each of a model's names. The empty name is any model.
func (p *Prober) usesOf(model string) map[string]use {
	server := p.Server()
	uses := p.allUses()
	maps.DeleteFunc(uses, func(name string, _ use) bool {
		own, _ := server.resolve(name)
		return own != model
	})
	return uses
}

// lastUse returns the model's latest use, with the latest fingerprint there is.
func (p *Prober) lastUse(model string) use {
	var last, lastMarked use
	for _, u := range p.usesOf(model) {
		if u.at.After(last.at) {
			last = u
		}
		if u.fingerprint != "" && u.at.After(lastMarked.at) {
			lastMarked = u
		}
	}
	return use{at: last.at, fingerprint: lastMarked.fingerprint}
}

// lately reports whether a call now would hardly put off the unloading of a model
// that was last used at that time.
func lately(at time.Time) bool { return time.Since(at) < record.SampleEvery+tick }

// usedSince reports whether the model is in use, or was lately and after last.
func (p *Prober) usedSince(model string, last time.Time) bool {
	for name, u := range p.usesOf(model) {
		now, _ := p.opts.InFlight(name)
		if now || u.at.After(last) && lately(u.at) {
			return true
		}
	}
	return false
}

// namesInUse returns the names that clients have asked for lately.
func (p *Prober) namesInUse() map[string]bool {
	names := map[string]bool{}
	for name, u := range p.allUses() {
		names[name] = lately(u.at)
	}
	return names
}

// swapping reports whether llama-swap may be about to unload the entry for another.
func (p *Prober) swapping(entry string) bool {
	server := p.Server()
	for name := range p.allUses() {
		if own, _ := server.resolve(name); name == "" || own == entry {
			continue
		}
		if now, _ := p.opts.InFlight(name); now {
			return true
		}
	}
	return false
}
