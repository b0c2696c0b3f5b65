package report

import (
	"cmp"

	"tacho/store/record"
)

// silentOnCache reports whether s has a prompt, but no word of how much of it was
// cached.
func silentOnCache(s *sample) bool { return s.prompt > 0 && !s.cached.known() && !s.is(isEmbedding) }

// silentHitShare is the share of cached tokens in the prompts whose replies do
// not say: what the server's counters leave once the other replies are taken off.
func (m *machine) silentHitShare() record.Opt[float64] {
	var all, silent, reported float64
	for _, s := range m.samples {
		all += float64(max(s.prompt, 0))
		reported += float64(max(s.cached, 0))
		if silentOnCache(s) {
			silent += float64(s.prompt)
		}
	}
	g := &m.gauges
	// Counters that missed most of the traffic do not speak for it.
	if silent == 0 || float64(g.prompt) < all/2 {
		return record.Opt[float64]{}
	}
	cached := all * float64(g.promptCached) / float64(g.prompt)
	return record.Some(min(max((cached-reported)/silent, 0), 1))
}

// uncached is the prompt tokens that the server had to compute for s. Where
// nothing says how many were cached it is all of them, and so an upper bound.
func (m *machine) uncached(s *sample) float64 {
	if silentOnCache(s) {
		return float64(s.prompt) * (1 - m.silentHits.V)
	}
	return float64(max(s.prompt-max(s.cached, 0), 0))
}

// price is the server time that s takes at some cost, in seconds.
func (m *machine) price(c cost, s *sample) float64 {
	return c.prompt*m.uncached(s) + c.output*float64(max(s.completion, 0))
}

// cacheInDoubt reports whether the samples' price would be clearly lower if the
// prompts that nothing is known about had been cached.
func (m *machine) cacheInDoubt(c cost, samples []*sample) bool {
	const negligible = 0.02
	if m.silentHits.Known {
		return false
	}
	var all, doubtful float64
	for _, s := range samples {
		all += m.price(c, s)
		if silentOnCache(s) {
			doubtful += c.prompt * float64(s.prompt)
		}
	}
	return doubtful > negligible*all
}

// cacheAdvice says how to make m's server report its cached tokens.
func (d *dataset) cacheAdvice(m *machine) string {
	runtime, _ := m.setup.value("", record.TraitRuntime)
	recorded := commonest(m.samples, &d.labels, func(s *sample) name { return s.runtime })
	switch record.Runtime(cmp.Or(runtime, recorded)) {
	case record.VLLM:
		return "Start vLLM with --enable-prompt-tokens-details."
	case record.SGLang:
		return "Start SGLang with --enable-cache-report."
	default:
		return "Neither the server's replies nor its metrics give them."
	}
}
