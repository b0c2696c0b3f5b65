package probe

import (
	"context"
	"errors"
	"time"

	"tacho/store/record"
)

const (
	// sampleAfter is the wait that makes the ticks fall on record.SampleEvery.
	sampleAfter = record.SampleEvery - tick/2
	// maxIdleSample is how much idle time one stored sample covers.
	maxIdleSample = 10 * time.Minute
	// retryAbsent is how long a server without metrics is left alone.
	retryAbsent = 5 * time.Minute
)

// A sampler turns one server's metrics into samples.
type sampler struct {
	stored    totals // where the last sample ended
	read      time.Time
	slotsRead time.Time
	absent    bool
}

// sample reads the metrics of each engine that is due, or of all at the end.
func (p *Prober) sample(ctx context.Context, final bool) {
	for _, m := range p.Server().Models {
		if m.Runtime == record.Ollama {
			continue
		}
		s := p.samplers[m.route]
		if s == nil {
			s = &sampler{}
			p.samplers[m.route] = s
		}
		p.guard.Do(func() { p.sampleEngine(ctx, m, s, final) })
		p.guard.Do(func() { p.checkSpeculation(ctx, m, s, final) })
	}
}

// forgetFlags forgets what followed from the flags that the server last ran with.
func (p *Prober) forgetFlags() {
	for _, s := range p.samplers {
		s.absent = false
		s.slotsRead = time.Time{}
	}
}

func (p *Prober) sampleEngine(ctx context.Context, m Model, s *sampler, final bool) {
	wait := sampleAfter
	if s.absent {
		wait = retryAbsent
	} else if final {
		wait = 0
	}
	if time.Since(s.read) < wait || !p.mayRead(ctx, m, s.read) {
		return
	}
	// Even a page that causes a panic is not read again before its time.
	defer func() { s.read = time.Now() }()
	now, err := p.opts.Client.totals(ctx, m)
	s.absent = errors.Is(err, errAbsent) || errors.Is(err, ErrRefused)
	if m.Runtime == record.VLLM && (err == nil || s.absent) {
		traits := record.Traits{record.TraitKVTokens: now.kvTokens}
		p.opts.Sink.Traits(traits.List(time.Now(), p.opts.Name, m.Name, record.Probed))
	}
	if err != nil {
		p.complain(err)
		p.stale.Store(true)
		return
	}
	now.Engine = p.Server().usedAs(m.Name)
	p.store(s, now, final)
}

func (p *Prober) store(s *sampler, now totals, final bool) {
	if !s.stored.To.IsZero() {
		sample, restarted := now.since(s.stored)
		if restarted {
			p.restarts.Add(1)
			p.stale.Store(true)
		}
		idle := sample.Running.V+sample.Waiting.V+sample.Generated.V+sample.Prompt.V == 0
		if idle && !restarted && !final && sample.Duration() < maxIdleSample {
			return
		}
		sample.Upstream = p.opts.Name
		p.opts.Sink.ServerSample(sample)
	}
	s.stored = now
}

// mayRead reports whether reading a model's metrics now would load nothing and
// keep nothing loaded. llama.cpp and llama-swap both take it for use, so they
// are read only in the wake of real traffic. Counters lose nothing by waiting.
func (p *Prober) mayRead(ctx context.Context, m Model, last time.Time) bool {
	s := &survey{Client: p.opts.Client}
	name := p.Server().usedAs(m.Name)
	switch {
	case m.route.prefix != "":
		return p.usedSince(name, last) && !p.swapping(name) && s.swapIsReady(ctx, name)
	case m.Runtime != record.LlamaCpp:
		return true
	case m.locked:
		return false
	case last.IsZero():
		return !m.asleep // the counters' starting point
	case !p.usedSince(name, last):
		return false
	}
	props := s.get(ctx, m.route.to("/props"))
	return s.err == nil && !s.failed && !props.Get("is_sleeping").Bool()
}
