// Package probe learns what an inference server is, reads its metrics and asks
// its tokenizer.
//
// Every call is bounded in time and size. None generates, loads a model or keeps
// one loaded. Only these calls and the configuration decide what a server is:
// traffic can at most bring the next look forward.
package probe

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tacho/internal/contain"
	"tacho/store/record"
)

const (
	tick = time.Second
	// A server is identified again after identifyIdle, or identifyBusy under traffic.
	identifyIdle = time.Minute
	identifyBusy = 10 * time.Second
)

// A Sink takes what a Prober finds. Its methods must not block.
type Sink interface {
	Traits([]record.Trait)
	ServerSample(record.ServerSample)
}

// Options configure a [Prober].
type Options struct {
	Name   string
	Client Client
	// Runtime is the configured one, if any.
	Runtime record.Runtime
	// InFlight reports whether requests are in flight for the model, and for others.
	InFlight func(model string) (this, others bool)
	Sink     Sink
	Log      *slog.Logger
}

// A Prober keeps the picture of one server up to date.
type Prober struct {
	opts   Options
	server atomic.Pointer[Server]
	// stale is set when something suggests that the server has changed.
	stale, noTokenizer, complained atomic.Bool
	// asks carries callers of Await, each with a channel to close.
	asks     chan chan struct{}
	stop     context.CancelFunc
	done     chan struct{}
	stopOnce sync.Once
	guard    *contain.Guard

	mu   sync.Mutex
	uses map[string]use // by the model asked for; "" is any

	// The rest belongs to the goroutine that runs loop.
	identified time.Time
	swapped    map[string]time.Time // when each model behind llama-swap was identified
	samplers   map[route]*sampler
}

type use struct {
	at          time.Time
	fingerprint string
}

// Start begins to probe, and waits up to patience for the first result.
func Start(opts Options, patience time.Duration) *Prober {
	p := &Prober{
		opts:     opts,
		asks:     make(chan chan struct{}),
		done:     make(chan struct{}),
		guard:    contain.NewGuard(opts.Log, "a probe of the upstream"),
		uses:     map[string]use{},
		swapped:  map[string]time.Time{},
		samplers: map[route]*sampler{},
	}
	p.server.Store(&Server{Runtime: opts.Runtime, Err: ErrUnreachable})
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	go p.loop(ctx)
	first, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.Await(first)
	return p
}

// Stop ends the probing with a last reading of the server's counters. The sink
// gets nothing after that. Every method may still be called, Stop among them.
func (p *Prober) Stop() {
	p.stopOnce.Do(func() {
		p.stop()
		<-p.done
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		p.sample(ctx, true)
	})
}

// Server returns the latest picture, at once.
func (p *Prober) Server() *Server { return p.server.Load() }

// Await identifies the server again, and waits for that until ctx ends or
// the probing stops.
func (p *Prober) Await(ctx context.Context) {
	answered := make(chan struct{})
	select {
	case p.asks <- answered:
		select {
		case <-answered:
		case <-ctx.Done():
		}
	case <-p.done:
	case <-ctx.Done():
	}
}

// Failed notes that the server did not answer a request, as when it restarts.
func (p *Prober) Failed() { p.stale.Store(true) }

// Used notes traffic to a model, and its reply's fingerprint if it has ended.
func (p *Prober) Used(model, fingerprint string) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range [...]string{"", record.ModelName(model)} {
		u, known := p.uses[name]
		if fingerprint != "" && fingerprint != u.fingerprint {
			u.fingerprint = fingerprint
			p.stale.Store(true)
		}
		if u.at = now; known || len(p.uses) < maxModels || slices.Contains(p.Server().Offered, name) {
			p.uses[name] = u
		}
	}
}

func (p *Prober) use(model string) use {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.uses[model]
}

// usedSince reports whether the model is in use, or was after last and so lately
// that a call now hardly puts off its unloading.
func (p *Prober) usedSince(model string, last time.Time) bool {
	at := p.use(model).at
	now, _ := p.opts.InFlight(model)
	return now || at.After(last) && time.Since(at) < record.SampleEvery+tick
}

// swapping reports whether llama-swap may be about to unload the model for another.
func (p *Prober) swapping(model string) bool {
	_, others := p.opts.InFlight(model)
	return others
}

func (p *Prober) loop(ctx context.Context) {
	defer close(p.done)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case answered := <-p.asks:
			p.guard.Do(func() { p.identify(ctx) })
			p.sample(ctx, false)
			close(answered)
		case <-ticker.C:
			age := time.Since(p.identified)
			if p.stale.Load() || age > identifyIdle || age > identifyBusy && p.use("").at.After(p.identified) {
				p.guard.Do(func() { p.identify(ctx) })
			}
			p.guard.Do(func() { p.lookBehindSwap(ctx) })
			p.sample(ctx, false)
		}
	}
}

func (p *Prober) identify(ctx context.Context) {
	p.stale.Store(false)
	was, found := p.Server(), Identify(ctx, p.opts.Client, p.opts.Runtime)
	if errors.Is(found.Err, ErrUnreachable) {
		// The old picture is the best there is until it is back.
		p.stale.Store(true)
		return
	}
	p.complain(found.Err)
	if found.Err == nil && found.String() != was.String() && !p.identified.IsZero() {
		// A log that nobody reads must not hold up Await or Stop.
		go p.opts.Log.Info("the upstream is now " + found.String())
	}
	if found.Swap && was.Swap {
		found.Models = was.Models
	}
	if time.Since(p.identified) > identifyBusy {
		p.noTokenizer.Store(false)
	}
	p.identified = time.Now()
	p.publish(found)
}

// lookBehindSwap identifies the servers of the models that are in use.
func (p *Prober) lookBehindSwap(ctx context.Context) {
	server := *p.Server()
	if !server.Swap {
		return
	}
	for _, name := range server.Offered {
		_, known := server.Models[name]
		if last := p.swapped[name]; !p.usedSince(name, last) || known && time.Since(last) < identifyBusy || p.swapping(name) {
			continue
		}
		p.swapped[name] = time.Now()
		if m, ok := BehindSwap(ctx, p.opts.Client, name); ok {
			server.Models = maps.Clone(server.Models)
			server.Models[name] = m
			p.publish(new(server))
		}
	}
}

func (p *Prober) publish(s *Server) {
	p.server.Store(s)
	p.opts.Sink.Traits(s.Traits(p.opts.Name, func(model string) string { return p.use(model).fingerprint }))
}

// tensorParallel finds the size in a fingerprint such as vllm-0.27.0-tp2-1a2b3c4d.
var tensorParallel = regexp.MustCompile(`-tp(\d+)-`)

// Traits lists the picture for storing. fingerprint gives the latest in a
// model's replies, which on vLLM follows its whole configuration.
func (s *Server) Traits(upstream string, fingerprint func(model string) string) []record.Trait {
	now, whole := time.Now(), record.Traits{record.TraitRuntime: string(s.Runtime), record.TraitVersion: s.Version, record.TraitModel: ""}
	var traits []record.Trait
	for _, name := range slices.Sorted(maps.Keys(s.Models)) {
		m := s.Models[name]
		own := maps.Clone(m.Traits)
		if s.single && name == s.Offered[0] {
			whole[record.TraitModel], name = m.Name, ""
		}
		if seen := fingerprint(name); seen != "" && m.Runtime == record.VLLM {
			own[record.TraitFingerprint], own[record.TraitTensorParallel] = seen, "1"
			if size := tensorParallel.FindStringSubmatch(seen); size != nil {
				own[record.TraitTensorParallel] = size[1]
			}
		}
		traits = append(traits, own.List(now, upstream, m.Name, record.Probed)...)
	}
	return append(traits, whole.List(now, upstream, "", record.Probed)...)
}

// complain says once that the server refuses tacho's own calls.
func (p *Prober) complain(err error) {
	if errors.Is(err, ErrRefused) && !p.complained.Swap(true) {
		go p.opts.Log.Warn("cannot probe the upstream; traffic is still forwarded and recorded", "cause", err)
	}
}
