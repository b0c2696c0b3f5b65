package rollup

import (
	"cmp"
	"slices"
	"time"

	"tacho/internal/interval"
)

// A Burst is the most that one model was seen to generate in an hour or less. The
// server can do at least this much.
type Burst struct {
	Upstream, Model string
	Span            interval.Interval
	TokS            float64
}

// MinBurst is the shortest window that counts. Over less, a rush of short requests can
// beat what the server sustains.
const MinBurst = time.Minute

// A stretch is a request's time and tokens.
type stretch struct {
	interval.Interval
	tokens int64
}

// maxStretches bounds what a burstFinder holds. So many are a long enough sample.
const maxStretches = 100_000

// A burstFinder takes one model's requests, roughly in order of start.
type burstFinder struct {
	model     string
	stretches []stretch
	best      float64
}

func (b *burstFinder) add(f *flight) {
	b.stretches = append(b.stretches, stretch{Interval: f.Interval, tokens: int64(f.completion)})
	if len(b.stretches) == maxStretches {
		b.search()
	}
}

// search tries windows of many widths, counting only requests wholly inside them.
func (b *burstFinder) search() {
	starts := b.stretches
	b.stretches = b.stretches[:0]
	if len(starts) == 0 {
		return
	}
	slices.SortFunc(starts, func(a, b stretch) int { return cmp.Compare(a.From, b.From) })
	ends := slices.Clone(starts)
	slices.SortFunc(ends, func(a, b stretch) int { return cmp.Compare(a.To, b.To) })
	var longest int64
	for _, s := range starts {
		longest = max(longest, s.Length())
	}

	// A window fits best when it is a whole number of requests long, and the
	// edges stop mattering when it is many.
	shortest := MinBurst.Microseconds()
	whole := ends[len(ends)-1].To - starts[0].From
	widths := []int64{longest, whole}
	for width := shortest; width <= min(whole, 20*longest)+shortest; width += width / 4 {
		widths = append(widths, width)
	}
	for _, width := range widths {
		if width >= shortest {
			b.best = max(b.best, float64(mostWithin(width, starts, ends))/interval.Seconds(width))
		}
	}
}

// mostWithin slides a window's start over the requests' starts.
func mostWithin(width int64, starts, ends []stretch) (most int64) {
	var inside int64
	for _, first := range starts {
		for ; len(ends) > 0 && ends[0].To <= first.From+width; ends = ends[1:] {
			if ends[0].Length() <= width {
				inside += ends[0].tokens
			}
		}
		most = max(most, inside)
		if first.Length() <= width {
			inside -= first.tokens
		}
	}
	return most
}
