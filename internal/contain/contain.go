// Package contain keeps a panic in work that runs beside the traffic from
// ending the process, and the traffic with it.
package contain

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"
)

// A Guard runs one kind of work, from any number of goroutines.
type Guard struct {
	log    *slog.Logger
	what   string
	rarely rate.Sometimes
}

// NewGuard returns a guard for the work that what names, like "a probe". A nil
// log means [slog.Default].
func NewGuard(log *slog.Logger, what string) *Guard {
	return &Guard{
		log:    cmp.Or(log, slog.Default()),
		what:   what,
		rarely: rate.Sometimes{Interval: time.Minute},
	}
}

// Run returns work's error, which is a [*Panic] if it panicked. Panics are logged
// at most once a minute, and Run never waits for the log. work must release its
// locks and waiters in deferred calls.
func (g *Guard) Run(work func() error) error {
	err := Catch(work)
	if p, ok := errors.AsType[*Panic](err); ok {
		g.rarely.Do(func() {
			go g.log.Error(g.what+" failed; traffic is unaffected. Please report this",
				"panic", p.Type, "stack", p.Stack)
		})
	}
	return err
}

// Do is Run for work that cannot fail. It reports whether work returned.
func (g *Guard) Do(work func()) (returned bool) {
	return g.Run(func() error {
		work()
		return nil
	}) == nil
}

// A Panic is one that was caught. Its value is not kept, as it could quote a prompt.
type Panic struct {
	// Type is that of the value.
	Type  string
	Stack string
}

func (p *Panic) Error() string { return "this failed on a bug in tacho, and its log says where" }

// Catch returns work's error, or its panic as a [*Panic]. It is for a goroutine whose
// error reaches a [Guard], which could not itself catch a panic there.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Type: fmt.Sprintf("%T", value), Stack: string(debug.Stack())}
		}
	}()
	return work()
}
