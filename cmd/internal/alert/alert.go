// Package alert tells a webhook when something goes wrong on a server, and when that is over.
//
// It has no rules of its own for traffic: it builds a report on the last minutes, which it
// holds in memory, and on what is in flight. So an alert says what the report will say, and
// needs no database. All that a request pays is an append to a slice.
package alert

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"tacho/cmd/internal/webhook"
	"tacho/internal/contain"
	"tacho/internal/wait"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

const (
	judgeEvery = 15 * time.Second
	// settleIn is how long a process that had no predecessor watches before it resolves what an
	// earlier one left firing. Nobody watched in between, and a stall takes minutes to show again.
	settleIn = 3 * time.Minute
	// exitPatience is how long a post under way may delay the exit, unless a successor is serving.
	exitPatience = 2 * time.Second
)

// Options configure an [Alerter].
type Options struct {
	Webhook   *webhook.Sender
	Upstreams []string
	// Report holds the names, traits and ignores. Its span is not used.
	Report report.Options
	Live   func() []record.Live
	Health func() store.Health
	// StatePath is the file that remembers what has been said. Alerts work without it.
	StatePath string
	// Inherited is what a predecessor's [Alerter.StandBy] returned, or nil.
	Inherited []byte
	Log       *slog.Logger
}

// An Alerter takes what the proxies give, and posts each alert once as firing and once as resolved.
type Alerter struct {
	inbox
	opts       Options
	build      buildFunc
	ledger     *ledger
	guard      *contain.Guard
	judged     signal
	complaints rate.Sometimes
	// resolveFrom is the time before which nothing is resolved.
	resolveFrom time.Time

	// judging guards the rest.
	judging   sync.Mutex
	windows   []*window
	recording recordingWatch
}

// New returns an alerter that takes records at once, and judges them once it runs.
func New(opts Options) *Alerter {
	now := time.Now()
	a := &Alerter{
		inbox:      inbox{filling: make(signal, 1)},
		opts:       opts,
		build:      report.Build,
		ledger:     newLedger(opts.StatePath, opts.Inherited),
		guard:      contain.NewGuard(opts.Log, "an alert"),
		judged:     make(signal, 1),
		complaints: rate.Sometimes{Interval: 5 * time.Minute},
	}
	if opts.Inherited == nil {
		a.resolveFrom = now.Add(settleIn)
	}
	for _, upstream := range opts.Upstreams {
		a.windows = append(a.windows, newWindow(upstream, opts.Report.Rules, now))
	}
	return a
}

// Run judges and delivers until ctx ends. It then waits a little for a post that is under way.
func (a *Alerter) Run(ctx context.Context) {
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		a.keepDelivering(ctx)
	}()
	ticker := time.NewTicker(judgeEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		a.step(ctx)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-a.filling:
		}
	}
	patience := exitPatience
	if !a.ledger.inCharge() {
		patience = claimLasts
	}
	wait.Closed(delivered, patience)
}

// StandBy judges what has come so far, and returns the state for a successor. From then on this
// alerter fires, resolves and posts nothing. But the successor cannot see the requests that are
// still here, so their evidence goes on keeping its alerts open.
func (a *Alerter) StandBy(ctx context.Context) []byte {
	a.step(ctx)
	return a.ledger.standBy()
}

// Resume undoes [Alerter.StandBy], for a successor that did not start.
func (a *Alerter) Resume() {
	a.ledger.resume()
	a.judged.raise()
}

// Status says of every alert that there can be whether it is firing. It never waits.
func (a *Alerter) Status() map[Key]bool {
	status := map[Key]bool{{Kind: notRecording}: false}
	for _, upstream := range a.opts.Upstreams {
		for _, r := range rules() {
			status[Key{Kind: r.kind, Upstream: upstream}] = false
		}
	}
	for _, known := range a.ledger.current().Alerts {
		status[known.Key] = known.Firing
	}
	return status
}

func (a *Alerter) step(ctx context.Context) {
	a.judging.Lock()
	defer a.judging.Unlock()
	defer a.judged.raise()
	a.guard.Do(func() {
		seen := a.observeAll(ctx)
		now := time.Now()
		a.ledger.note(func(s *state) { s.prolong(seen, now) })
		if ctx.Err() != nil {
			return // the rules were cut short, so their silence means nothing
		}
		a.ledger.decide(func(s *state) {
			s.fire(seen, now)
			if !now.Before(a.resolveFrom) {
				s.resolve(now)
			}
		})
	})
}

func (a *Alerter) observeAll(ctx context.Context) (seen []observation) {
	live := a.opts.Live()
	news := a.take()
	now := time.Now()
	known := a.ledger.current()
	for _, w := range a.windows {
		w.add(live, news)
		seen = append(seen, a.judge(ctx, w, known, now)...)
	}
	wasFiring := known.alert(Key{Kind: notRecording}).Firing
	o, found := a.recording.observe(a.opts.Health(), wasFiring, now)
	if found && !ignoresRecording(a.opts.Report.Ignore, a.opts.Upstreams) {
		seen = append(seen, o)
	}
	return seen
}
