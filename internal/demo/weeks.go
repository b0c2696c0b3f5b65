package demo

import (
	"fmt"
	"time"

	"tacho/internal/simulation"
	"tacho/store"
	"tacho/store/record"
)

const (
	day = simulation.Day
	// These are times since the start of the two weeks.
	length     = 14 * day
	downFrom   = 9*day + 2*time.Hour
	downTo     = downFrom + 5*time.Hour
	raised     = 10 * day
	shipped    = 11 * day
	speculated = length - 17*time.Hour // before the last of evals' batches, so that the quicker server is seen full
)

// weeks is a server's made-up history. It is the same whenever it ends.
type weeks struct {
	start time.Time
	run   *simulation.Run
}

// Seed adds two simulated weeks that end at end. Each of their stories is one that
// tacho exists to notice.
func Seed(l *store.Loader, end time.Time) {
	w := &weeks{start: end.Add(-length), run: pastServer().Serve(7, length, pastClients()...)}
	history := simulation.Record(w.start, w.run)
	unwatched := simulation.Stretch{From: downFrom, To: downTo}.Span(w.start)
	watched := func(span record.Span) bool { return span.To.Before(unwatched.From) || span.From.After(unwatched.To) }
	for _, r := range history.Records {
		if r.Outcome == record.OK && r.StartedAt.Sub(w.start) >= speculated {
			r.DraftTokens = r.CompletionTokens
			r.AcceptedDraftTokens = record.Some(r.CompletionTokens.V * 78 / 100)
		}
		if watched(r.Span()) {
			l.Request(r)
		}
	}
	for _, sample := range thinned(history.Samples) {
		if watched(sample.Span) {
			l.ServerSample(sample)
		}
	}
	for i, up := range []simulation.Stretch{{To: downFrom}, {From: downTo, To: length}} {
		l.Uptime(fmt.Sprint("simulated ", i), record.Uptime{Upstream: record.DefaultUpstream, Span: up.Span(w.start)})
		w.sampleGPU(l, up)
	}
	w.describe(l)
}
