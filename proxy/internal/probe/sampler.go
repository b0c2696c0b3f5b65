package probe

import (
	"context"
	"errors"
	"time"

	"tacho/store/record"
)

const (
	// maxIdleSample is how much idle time one stored sample covers.
	maxIdleSample = 10 * time.Minute
	// retryAbsent is how long a server without metrics is left alone.
	retryAbsent = 5 * time.Minute
)

// A sampler turns one server's metrics into samples.
type sampler struct {
	stored record.ServerSample // the totals where the last sample ended
	read   time.Time
	absent bool
}

// sample reads the metrics of each engine that is due, or of all at the end.
func (p *Prober) sample(ctx context.Context, final bool) {
	server := p.Server()
	for name := range server.Models {
		p.guard.Do(func() { p.sampleEngine(ctx, server, name, final) })
	}
}

func (p *Prober) sampleEngine(ctx context.Context, server *Server, name string, final bool) {
	m := server.Models[name]
	if m.Runtime == record.Ollama || server.single && name != server.Offered[0] {
		return
	}
	s := p.samplers[m.route]
	if s == nil {
		s = &sampler{}
		p.samplers[m.route] = s
	}
	wait := record.SampleEvery - tick/2
	if s.absent {
		wait = retryAbsent
	} else if final {
		wait = 0
	}
	if time.Since(s.read) < wait || !p.mayRead(ctx, name, m, s.read) {
		return
	}
	// Even a page that causes a panic is not read again before its time.
	defer func() { s.read = time.Now() }()
	totals, err := p.opts.Client.Totals(ctx, m)
	s.absent = errors.Is(err, errAbsent) || errors.Is(err, ErrRefused)
	if err != nil {
		p.complain(err)
		p.stale.Store(true)
		return
	}
	if !server.single {
		totals.Engine = name
	}
	p.store(s, totals, final)
}

func (p *Prober) store(s *sampler, totals record.ServerSample, final bool) {
	if !s.stored.To.IsZero() {
		sample, restarted := since(totals, s.stored)
		if restarted {
			p.stale.Store(true)
		}
		idle := sample.Running.V+sample.Waiting.V+sample.Generated.V == 0 && sample.Generated.Known == totals.Generated.Known
		if idle && !restarted && !final && sample.Duration() < maxIdleSample {
			return
		}
		sample.Upstream = p.opts.Name
		p.opts.Sink.ServerSample(sample)
	}
	s.stored = totals
}

// mayRead reports whether reading a model's metrics now would load nothing and
// keep nothing loaded. llama.cpp and llama-swap both take it for use, so they
// are read only in the wake of real traffic. Counters lose nothing by waiting.
func (p *Prober) mayRead(ctx context.Context, name string, m Model, last time.Time) bool {
	s := &survey{Client: p.opts.Client}
	switch {
	case m.route.prefix != "":
		return p.usedSince(name, last) && !p.swapping(name) && s.swapIsReady(ctx, name)
	case m.Runtime != record.LlamaCpp:
		return true
	case p.Server().single:
		name = ""
	}
	if last.IsZero() {
		return !m.asleep // the counters' starting point
	}
	return p.usedSince(name, last) && !s.get(ctx, m.route.to("/props")).Get("is_sleeping").Bool() && s.err == nil
}
