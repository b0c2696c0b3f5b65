package summary

import (
	"tacho/store/record"
	"tacho/store/rollup"
)

// silentOnCache returns the generations whose replies do not say how much was cached.
func (set Set) silentOnCache() Set { return set.Without(record.CachedKnown | record.Scoring) }

// silentHitShare is the share of cached tokens in the prompts whose replies do
// not say: what the server's counters leave once the other replies are taken off.
func (m *Machine) silentHitShare() Value {
	all := float64(m.Requests.Sum(prompt))
	silent := float64(m.Requests.silentOnCache().Sum(prompt))
	// Counters that missed most of the traffic do not speak for it.
	if silent == 0 || float64(m.Server.prompt) < all/2 {
		return Value{}
	}
	hits := all*float64(m.Server.promptCached)/float64(m.Server.prompt) - float64(m.Requests.Sum(cached))
	return record.Some(min(max(hits/silent, 0), 1))
}

// readShare is the share of a cell's uncached prompt tokens that the server had to compute.
// Where nothing says how many were cached it is all of them, and so an upper bound.
func (m *Machine) readShare(c *rollup.Cell) float64 {
	if c.Kind.Marks.Has(record.CachedKnown) {
		return 1
	}
	return 1 - m.silentHits.V
}

// uncached is the prompt tokens that the server had to compute for a cell.
func (m *Machine) uncached(c *rollup.Cell) float64 {
	return float64(max(c.Prompt-c.Cached, 0)) * m.readShare(c)
}

// price is the server time that the requests take at some cost, in seconds.
func (m *Machine) price(each cost, set Set) (seconds float64) {
	for _, c := range set {
		seconds += each.of(m.uncached(c), float64(c.Completion))
	}
	return seconds
}

// cacheInDoubt reports whether the requests' price would be clearly lower if the
// prompts that nothing is known about had been cached.
func (m *Machine) cacheInDoubt(each cost, set Set) bool {
	const negligible = 0.02
	doubtful := each.prompt * float64(set.silentOnCache().Sum(prompt))
	return !m.silentHits.Known && doubtful > negligible*m.price(each, set)
}

// CacheAdvice says how to make the server report its cached tokens.
func (m *Machine) CacheAdvice() string {
	switch m.Runtime {
	case record.VLLM:
		return "Start vLLM with --enable-prompt-tokens-details."
	case record.SGLang:
		return "Start SGLang with --enable-cache-report."
	default:
		return "Neither the server's replies nor its metrics give them."
	}
}
