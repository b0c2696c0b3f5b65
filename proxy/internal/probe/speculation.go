package probe

import (
	"context"
	"errors"
	"time"

	"tacho/store/record"
)

// The values of the speculative trait that name no method.
const (
	noSpeculation   = "none"
	someSpeculation = "on"
)

// Speculation says whether a llama.cpp server decodes speculatively, or is empty.
// Only /slots knows: /props gives the defaults of a request, which say "none"
// either way. Like Totals, this wakes a sleeping server.
func (c Client) Speculation(ctx context.Context, m Model) (string, error) {
	s := &survey{Client: c}
	on := s.get(ctx, m.route.to("/slots")).Get("0.speculative")
	switch {
	case errors.Is(s.err, ErrUnreachable):
		return "", s.err
	case !on.IsBool():
		return "", nil
	case on.Bool():
		return someSpeculation, nil
	}
	return noSpeculation, nil
}

// checkSpeculation stores that trait of a llama.cpp server. It is no part of the
// picture, which is also taken while the server must be left to sleep.
func (p *Prober) checkSpeculation(ctx context.Context, m Model, s *sampler, final bool) {
	due := final || time.Since(s.slotsRead) >= sampleAfter
	if m.Runtime != record.LlamaCpp || !due || !p.mayRead(ctx, m, s.slotsRead) {
		return
	}
	defer func() { s.slotsRead = time.Now() }()
	value, err := p.opts.Client.Speculation(ctx, m)
	if err != nil {
		return
	}
	// Under --no-slots a draft proves it, but the lack of one proves nothing.
	if value == "" && s.stored.Drafted.V > 0 {
		value = someSpeculation
	}
	traits := record.Traits{record.TraitSpeculative: value}
	p.opts.Sink.Traits(traits.List(time.Now(), p.opts.Name, m.Name, record.Probed))
}
