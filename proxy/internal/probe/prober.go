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
	"fmt"
	"log/slog"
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
	restarts                       atomic.Int64
	// asks carries callers of Await, each with a channel to close.
	asks     chan chan struct{}
	stop     context.CancelFunc
	done     chan struct{}
	stopOnce sync.Once
	guard    *contain.Guard
	place    place

	mu   sync.Mutex
	uses map[string]use // by the model asked for; "" is any

	// The rest belongs to the goroutine that runs loop.
	identified time.Time
	away       bool                 // the last look found no server
	swapped    map[string]time.Time // when each model behind llama-swap was identified
	samplers   map[route]*sampler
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
	p.opts.Client.place = &p.place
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
func (p *Prober) Failed() {
	p.restarts.Add(1)
	p.stale.Store(true)
}

// Restarts grows whenever the server may have restarted, and so changed its habits.
func (p *Prober) Restarts() int64 { return p.restarts.Load() }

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
			if p.stale.Load() || age > identifyIdle || age > identifyBusy && p.lastUse("").at.After(p.identified) {
				p.guard.Do(func() { p.identify(ctx) })
			}
			p.guard.Do(func() { p.lookBehindSwap(ctx) })
			p.sample(ctx, false)
		}
	}
}

func (p *Prober) identify(ctx context.Context) {
	p.stale.Store(false)
	was := p.Server()
	inUse := p.namesInUse()
	look := &survey{Client: p.opts.Client, earlier: was.Models}
	found := look.identify(ctx, route{}, p.opts.Runtime)
	recognised := was.Swap || len(was.Models) > 0
	if errors.Is(found.Err, ErrUnreachable) || found.listFailed && recognised {
		// The old picture is the best there is until it is back.
		p.Failed()
		p.away = true
		return
	}
	if p.away {
		p.away = false
		p.forgetFlags()
	}
	found.inUse = inUse
	if gain := gainFromKey(found.Runtime); gain != "" && errors.Is(found.Err, ErrRefused) {
		found.Err = fmt.Errorf("%w. That would add %s", found.Err, gain)
	}
	p.complain(found.Err)
	if found.String() != was.String() && !p.identified.IsZero() {
		// A log that nobody reads must not hold up Await or Stop.
		go p.opts.Log.Info("the upstream is now " + found.String())
	}
	if found.Swap && was.Swap {
		found.Models = was.Models
		for entry := range found.Models {
			if _, listed := found.resolve(entry); !listed {
				found.addName(entry, entry) // an unlisted one that has been unloaded
			}
		}
	}
	if time.Since(p.identified) > identifyBusy {
		p.noTokenizer.Store(false)
	}
	p.identified = time.Now()
	p.publish(found)
}

func (p *Prober) publish(s *Server) {
	p.server.Store(s)
	fingerprint := func(model string) string { return p.lastUse(model).fingerprint }
	p.opts.Sink.Traits(s.Traits(p.opts.Name, fingerprint))
}

// gainFromKey names what is on the pages that a server closes to those without its key.
func gainFromKey(runtime record.Runtime) string {
	switch runtime {
	case record.VLLM:
		return "the quantisation, and let `tacho calibrate` run"
	case record.SGLang:
		return "the version, batch limit, quantisation and tokenizer"
	case record.LlamaCpp:
		return "the version, slots, metrics and tokenizer"
	default:
		return ""
	}
}

// complain says once that the server refuses tacho's own calls.
func (p *Prober) complain(err error) {
	if errors.Is(err, ErrRefused) && !p.complained.Swap(true) {
		go p.opts.Log.Warn("cannot probe the upstream in full; traffic is still forwarded and recorded", "cause", err)
	}
}
