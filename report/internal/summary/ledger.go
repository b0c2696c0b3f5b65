package summary

import (
	"sort"

	"tacho/internal/interval"
	"tacho/store/rollup"
)

// A ledger holds running sums of whole requests' tokens, by when they began and ended.
// It is what the server's counters are set against.
type ledger struct {
	// entering is those of the requests in flight at the period's start.
	entering int64
	lines    []ledgerLine
}

// A ledgerLine has the sums up to the end of a tick.
type ledgerLine struct{ tick, begun, ended int64 }

func (line ledgerLine) generated() float64 { return float64(line.begun+line.ended) / 2 }

func (l *ledger) add(load *rollup.Load, periodStart int64) {
	if load.Span.From == periodStart {
		l.entering = load.Entering
	}
	sums := l.before(load.Span.To)
	sums.tick = interval.Floor(load.Span.From, rollup.Tick)
	for i := range min(len(load.Begun), len(load.Ended)) {
		if load.Begun[i]+load.Ended[i] > 0 {
			sums.begun += load.Begun[i]
			sums.ended += load.Ended[i]
			l.lines = append(l.lines, sums)
		}
		sums.tick += rollup.Tick
	}
}

// before returns the sums over the ticks that start before then.
func (l *ledger) before(at int64) ledgerLine {
	n := sort.Search(len(l.lines), func(i int) bool { return l.lines[i].tick >= at })
	if n == 0 {
		return ledgerLine{begun: l.entering}
	}
	return l.lines[n-1]
}

// touching is the tokens of the requests that touch set, or come within a tick of it. Some
// servers count a request's tokens only when it ends, so each is taken whole: that never
// overstates what tacho missed.
func (l *ledger) touching(set interval.Set) (tokens int64) {
	var counted int64
	for _, during := range set {
		over := l.before(interval.Floor(during.From, rollup.Tick)).ended
		begun := l.before(during.To).begun
		tokens += max(begun-max(over, counted), 0)
		counted = begun
	}
	return tokens
}

// within estimates the tokens generated in set: half at each request's start, and half at its end.
func (l *ledger) within(set, observed interval.Set) (tokens float64) {
	for _, during := range set {
		tokens += l.generatedBy(during.To, observed) - l.generatedBy(during.From, observed)
	}
	return tokens
}

// generatedBy spreads a tick's tokens over its observed time, as none were recorded in the rest.
func (l *ledger) generatedBy(at int64, observed interval.Set) float64 {
	tick := interval.Step(at, rollup.Tick)
	passed := Ratio(observed.Overlap(interval.Interval{From: tick.From, To: at}), observed.Overlap(tick))
	atStart := l.before(tick.From).generated()
	atEnd := l.before(tick.To).generated()
	return atStart + passed.V*(atEnd-atStart)
}
