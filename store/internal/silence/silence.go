// Package silence tells the idle time in an imported log from the time in which nothing was logged.
package silence

import (
	"context"
	"time"

	"tacho/store/record"
)

// Longest is the longest time without a request that still counts as idle. It holds a weekend
// with a holiday on each side. In a longer one, it is more likely that nothing was logged.
const Longest = 5 * 24 * time.Hour

// A Probe asks for the earliest or the latest of an upstream's requests that started after
// Within.From and by Within.To.
type Probe struct {
	Upstream string
	Within   record.Span
	Latest   bool
}

// A Finder answers a probe with that request's span, if there is one.
type Finder func(context.Context, Probe) (_ record.Span, found bool, _ error)

// Split returns the runs less their silences of over [Longest]. It is for format 4, which kept all
// of an upstream's imports as one run, named "import".
func Split(ctx context.Context, runs []record.Uptime, find Finder) (all []record.Uptime, _ error) {
	for _, run := range runs {
		pieces, err := splitRun(ctx, run, find)
		if err != nil {
			return nil, err
		}
		for _, piece := range pieces {
			all = append(all, record.Uptime{Upstream: run.Upstream, Span: piece})
		}
	}
	return all, nil
}

// splitRun leaps from a request to the last one that can follow it in the same piece, and so
// reads only a few for each week.
func splitRun(ctx context.Context, run record.Uptime, find Finder) (pieces []record.Span, _ error) {
	piece := record.Span{From: run.From, To: run.From}
	after := run.From.Add(-time.Microsecond)
	for piece.To.Add(Longest).Before(run.To) {
		reach := record.Span{From: after, To: piece.To.Add(Longest)}
		next, found, err := find(ctx, Probe{Upstream: run.Upstream, Within: reach, Latest: true})
		if err == nil && !found {
			pieces = append(pieces, piece)
			next, found, err = find(ctx, Probe{Upstream: run.Upstream, Within: record.Span{From: after, To: run.To}})
			piece = next
		}
		if err != nil || !found {
			return pieces, err
		}
		piece = piece.Cover(next)
		after = next.From
	}
	piece.To = run.To
	return append(pieces, piece), nil
}
