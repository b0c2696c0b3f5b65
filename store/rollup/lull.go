package rollup

import (
	"cmp"
	"math"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// A Lull is a time with requests in flight but no sign of progress: no first token, no last token and
// no finished reply. A long answer makes one too, so a report judges it by the server's usual speeds.
type Lull struct {
	// The interval is from the first moment with a request in flight to the last.
	interval.Interval
	// Since is the progress before it, or 0 if that was in an earlier load.
	Since int64
	// Busy is the time with a request in flight and no model loading.
	Busy int64
	// Pace is the highest mean tok/s of the requests that went on through it. BlindPace is
	// the highest possible for those that were given up unseen.
	Pace, BlindPace float64
	// Awaited is set if a stream was long due its first token.
	Awaited bool
	// Prompt is the longest that may have been read meanwhile. PromptUnknown is set if one has no count.
	Prompt        int64
	PromptUnknown bool
	// GivenUp is how many ended in it without success, and Until when its last request ended.
	GivenUp, Until int64
	// Newest is the latest arrival that got nothing, if all that lasted are such streams. Else it is
	// the lull's end. If one that came after that had been Served before the lull, they were passed over by
	// a server that worked.
	Newest, Served int64
}

// minLull is the shortest that is kept from within a load. Those at its edges may be part of a longer one.
const minLull = 60 * second

func (l *Load) setLulls(flights []*flight) {
	// Only long gaps matter, so each tick's first and last progress will do.
	ticks := make([]interval.Interval, l.ticks())
	note := func(at int64) {
		if at < l.Span.From || at >= l.Span.To {
			return
		}
		tick := &ticks[(at-interval.Floor(l.Span.From, Tick))/Tick]
		if tick.From == 0 || at < tick.From {
			tick.From = at
		}
		tick.To = max(tick.To, at)
	}
	for _, f := range flights {
		if f.seen() {
			note(f.firstToken)
		}
		if done := f.done(); done > 0 {
			note(done)
		}
	}
	gap := l.Span
	for _, tick := range ticks {
		if tick.From == 0 {
			continue
		}
		gap.To = tick.From
		l.addLull(gap, flights)
		l.Progress = tick.To
		gap = interval.Interval{From: tick.To, To: l.Span.To}
	}
	l.addLull(gap, flights)
	l.Served = servedBy(l.Progress, flights)
}

// servedBy is the latest arrival among the flights that had shown progress by then.
func servedBy(at int64, flights []*flight) int64 {
	for _, f := range slices.Backward(flights) {
		if first := cmp.Or(f.firstToken, f.done()); first > 0 && first <= at {
			return f.From
		}
	}
	return 0
}

// done is its last sign of progress, or 0 if it gave none.
func (f *flight) done() int64 {
	if !f.marks.Has(record.Failed) || !f.seen() && f.completion > 0 {
		return f.To
	}
	return f.lastToken
}

func (l *Load) addLull(gap interval.Interval, flights []*flight) {
	atEdge := gap.From == l.Span.From || gap.To == l.Span.To
	if gap.Length() < minLull && !atEdge || gap.Length() < Tick {
		return
	}
	lull := Lull{Since: l.Progress}
	var busy, loading interval.Set
	for _, f := range flights {
		during := f.Within(gap)
		if during.Length() == 0 || f.marks.Has(record.Refused) {
			continue
		}
		busy = busy.Extend(during)
		loading = loading.Extend(interval.Interval{From: f.From, To: f.ready}.Within(gap))
	}
	if len(busy) == 0 {
		return
	}
	lull.Interval = interval.Interval{From: busy[0].From, To: busy[len(busy)-1].To}
	lull.Busy = busy.Without(loading).Length()
	lull.Served = servedBy(gap.From, flights)
	for _, f := range flights {
		if f.Within(gap).Length() > 0 && !f.marks.Has(record.Refused) {
			lull.add(f, gap)
		}
	}
	l.Lulls = append(l.Lulls, lull)
}

func (l *Lull) add(f *flight, gap interval.Interval) {
	l.Until = max(l.Until, f.To)
	// One that came at its very end says nothing of this time.
	lasted := 2*f.Within(gap).Length() >= l.Length()
	if lasted && !f.starved {
		l.Newest = l.To
	} else if f.starved || f.done() == 0 {
		l.Newest = max(l.Newest, f.From)
	}
	if f.marks.Has(record.Failed) && f.To <= gap.To {
		l.GivenUp++
	}
	if !f.seen() || f.firstToken >= gap.To {
		l.Prompt = max(l.Prompt, int64(f.uncached))
		l.PromptUnknown = l.PromptUnknown || !f.marks.Has(record.PromptKnown)
	}
	tokens := float64(f.completion)
	switch {
	case f.starved || f.firstToken >= gap.To:
		awaited, _ := f.awaited()
		l.Awaited = l.Awaited || awaited.Length() >= minLull
	// It makes no tokens, so only its prompt can explain its time.
	case f.marks.Has(record.Scoring):
	case f.done() == 0:
		if f.limit == 0 {
			tokens = math.Inf(1)
		} else {
			tokens = float64(f.limit)
		}
		l.BlindPace = max(l.BlindPace, tokens/interval.Seconds(f.Length()))
	// One that had stopped has no pace in this time.
	case f.done() < gap.To || !lasted:
	case !f.marks.Has(record.CompletionKnown):
		l.Pace = math.Inf(1)
	case f.seen():
		l.Pace = max(l.Pace, tokens/interval.Seconds(f.done()-f.firstToken))
	// It may have queued until the lull began, and made all its tokens since.
	default:
		l.Pace = max(l.Pace, tokens/interval.Seconds(f.done()-max(f.From, gap.From)))
	}
}
