// Package contain keeps a panic in work that runs beside the traffic from
// ending the process, and the traffic with it.
package contain

import (
	"cmp"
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

// Do calls work, and reports whether it returned rather than panicked. Panics
// are logged at most once a minute, and Do never waits for the log. work must
// release its locks and waiters in deferred calls.
func (g *Guard) Do(work func()) (returned bool) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		g.rarely.Do(func() {
			// The value itself could quote a prompt.
			go g.log.Error(g.what+" failed; traffic is unaffected. Please report this",
				"panic", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
		})
	}()
	work()
	return true
}
