package report

import (
	"math"
	"slices"

	"tacho/store/record"
)

// uncounted reports whether the server may have generated tokens for s that tacho
// has no count of.
func uncounted(s *sample) bool { return !s.completion.known() && !s.is(isEmbedding|rejected) }

// abortDelay is how long a server may take to stop a request and count its
// tokens, in microseconds.
const abortDelay = 2e6

// uncountedTime is when a server's counters may hold tokens that no record has.
func uncountedTime(samples []*sample) intervals {
	var set intervals
	for _, s := range samples {
		if uncounted(s) {
			set = set.extend(interval{from: s.start, to: s.end + abortDelay})
		}
	}
	return set
}

// A tally is what a server counted over some of the time.
type tally struct {
	spans  []interval
	tokens int64
}

func (t *tally) add(during interval, tokens int64) {
	t.spans = append(t.spans, during)
	t.tokens += tokens
}

func (t *tally) time() intervals { return union(slices.Clone(t.spans)) }

// seenIn is the tokens of the requests that touch set. Some servers count a
// request's tokens only when it ends, so each is taken whole: that never
// overstates what tacho missed.
func seenIn(samples []*sample, set intervals) record.Opt[int64] {
	return completionSum(where(samples, func(s *sample) bool { return set.shareOf(s.interval()) > 0 }))
}

// tokensAt is what the requests generated at a speed in tok/s, within their caps.
// It is infinite if neither limits one of them.
func tokensAt(samples []*sample, speed float64) (tokens float64) {
	for _, s := range samples {
		choices := float64(max(s.choices, 1))
		each := max(s.seconds(), 1e-3) * speed
		if s.limit > 0 {
			each = min(each, float64(s.limit))
		}
		tokens += choices * each
	}
	return tokens
}

// topSpeed is a speed in tok/s that no one request is likely to have beaten. It
// is infinite if no request shows one.
func topSpeed(samples []*sample) float64 {
	const (
		decodeMargin = 1.5
		// A whole reply's time includes queueing and prefill.
		wholeMargin = 3
		minTokens   = 32
	)
	speeds := seriesOf(samples, func(s *sample) float64 {
		switch {
		case s.decodeTokS > 0:
			return decodeMargin * float64(s.decodeTokS)
		case s.completion >= minTokens && s.end > s.start:
			return wholeMargin * float64(s.completion) / s.seconds()
		}
		return -1
	})
	if len(speeds) == 0 {
		return math.Inf(1)
	}
	return speeds.percentile(99)
}

// mostUncounted is the most tokens that the uncounted requests can have taken.
func (m *machine) mostUncounted() float64 {
	return tokensAt(where(m.samples, uncounted), topSpeed(m.samples))
}

// usualTokens is what the requests generated if they ran at the counted requests'
// mean speed. It is unknown if there are none.
func (m *machine) usualTokens(samples []*sample) record.Opt[float64] {
	answered := where(m.samples, func(s *sample) bool { return s.completion > 0 && s.end > s.start })
	if len(answered) == 0 {
		return record.Opt[float64]{}
	}
	return record.Some(tokensAt(samples, float64(completionSum(answered).V)/secondsOf(answered)))
}

func secondsOf(samples []*sample) (seconds float64) {
	for _, s := range samples {
		seconds += s.seconds()
	}
	return seconds
}
