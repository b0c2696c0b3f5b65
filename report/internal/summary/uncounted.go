package summary

import (
	"math"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// What is here tells tokens that went around tacho from those of requests that it saw but could not count.

func (set Set) uncounted() Set {
	return set.Where(func(k *record.Kind) bool { return k.Marks.Uncounted() })
}

// tokensAt is what the requests generated at a speed in tok/s, within their caps.
// It is infinite if neither limits one of them.
func (set Set) tokensAt(speed float64) (tokens float64) {
	for _, c := range set {
		limit := c.AllCaps().Distribution().Percentile(100)
		choices := float64(c.Choices) / float64(c.Requests)
		for latencyMS, requests := range c.Timing.Latency.Distribution().All() {
			each := max(latencyMS, 1) / 1000 * speed
			if limit.V > 0 {
				each = min(each, limit.V)
			}
			tokens += float64(requests) * choices * each
		}
	}
	return tokens
}

// topSpeed is a speed in tok/s that no one request is likely to have beaten. It
// is infinite if no request shows one.
func (set Set) topSpeed() float64 {
	const (
		decodeMargin = 1.5
		// A whole reply's time includes queueing and prefill.
		wholeMargin = 3
		minTokens   = 32
	)
	decode := set.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.DecodeSpeed })
	whole := set.Sketch(func(c *rollup.Cell) rollup.Sketch {
		if len(c.Timing.DecodeSpeed) > 0 || c.Completion < minTokens*c.Requests {
			return nil
		}
		return c.Timing.TotalSpeed
	})
	if decode.N+whole.N == 0 {
		return math.Inf(1)
	}
	return max(decodeMargin*decode.Percentile(99).V, wholeMargin*whole.Percentile(99).V)
}

// mostUncounted is the most tokens that the uncounted requests can have taken.
func (m *Machine) mostUncounted() float64 {
	uncounted := m.Requests.uncounted()
	if len(uncounted) == 0 {
		return 0
	}
	return uncounted.tokensAt(m.Requests.topSpeed())
}

// usualTokens is what the requests generated if they ran at the counted requests'
// mean speed. It is unknown if there are none.
func (m *Machine) usualTokens(set Set) Value {
	answered := m.Requests.With(record.Generated)
	speed := Ratio(float64(answered.Sum(completion)), answered.Seconds())
	if !speed.Known {
		return Value{}
	}
	return record.Some(set.tokensAt(speed.V))
}

// UnseenTokens estimates what was generated for some of the uncounted requests:
// by the server's counters, else by their time at the other requests' speed.
func (m *Machine) UnseenTokens(set Set) Value {
	seconds := set.Seconds()
	if seconds == 0 {
		return record.Some(0.0)
	}
	usual := m.usualTokens(set)
	// The counters' last reading may come before the last request's end.
	const minCovered = 0.8
	counted := &m.Server.unaccounted
	ran := m.uncountedRun()
	covered := 1 - ran.Without(counted.during).Seconds()/ran.Seconds()
	if len(ran) == 0 || covered < minCovered {
		return usual
	}
	missed := max(float64(counted.tokens)-m.Server.seenUnaccounted, 0)
	missed = min(missed/covered, m.mostUncounted())
	// Some servers never count a request that was broken off.
	if share := missed * seconds / m.Requests.uncounted().Seconds(); share > 0 && share >= usual.V/10 {
		return record.Some(share)
	}
	return usual
}

// uncountedRun is when uncounted requests ran, without the moment that follows each.
func (m *Machine) uncountedRun() (ran interval.Set) {
	for _, during := range m.uncounted {
		during.To -= rollup.Afterglow.Microseconds()
		ran = ran.Extend(during)
	}
	return ran
}

// estimateError is how far an estimated count may fall short, as a share of it.
const estimateError = 0.25

// Unexplained is the fewest of the server's tokens that no request through tacho can
// account for. It is unknown where the server does not count, or lost records could be any size.
func (m *Machine) Unexplained() Value {
	s := &m.Server
	if !s.Generated.Known {
		return Value{}
	}
	// Requests without a count explain tokens up to what their time allowed, and
	// none at all from the time in which none of them ran.
	missed := float64(s.Generated.V - m.SeenTokens().V)
	overall := missed - m.mostUncounted()
	apart := float64(s.accounted.tokens - s.seenAccounted)
	// Counters can lag, so they also explain what is usual for their time.
	usual := m.usualTokens(m.Requests.uncounted())
	tokens := max(overall, min(apart, missed-usual.V))
	tokens -= estimateError * float64(m.Requests.With(record.CompletionEstimated).Sum(completion))
	if m.Lost > 0 {
		long := m.Requests.Lengths().Percentile(90)
		if !long.Known {
			return Value{}
		}
		tokens -= float64(m.Lost) * long.V
	}
	return record.Some(max(tokens, 0))
}
