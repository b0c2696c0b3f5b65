package summary

import (
	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// pricing returns how long some requests would take, sent so many at once to an otherwise idle
// server. It is all that the what-if knows of the server.
//
// It takes the curve's shape from the calibration and its scale from the requests themselves,
// whose prompts and cache hits may differ from its own.
func (m *Machine) pricing(c *record.Calibration, set Set) (secondsAt func(concurrency float64) float64) {
	curve := curveOf(c)
	had := interval.Seconds(set.Sum(func(c *rollup.Cell) int64 { return c.OwnTime }))
	scale := had / m.expected(curve, set)
	slowest := m.dearest(curve.costs[0], set)
	return func(concurrency float64) float64 {
		each := curve.at(min(concurrency, float64(set.Count())))
		return scale * max(m.price(each, set), slowest)
	}
}

// expected is the server time that the curve gives the requests, each at the concurrency that it met.
func (m *Machine) expected(curve curve, set Set) (seconds float64) {
	for _, c := range set {
		for sharing, tokens := range c.PromptSharing.Distribution().All() {
			seconds += curve.at(sharing).prompt * float64(tokens) * m.readShare(c)
		}
		for sharing, tokens := range c.CompletionSharing.Distribution().All() {
			seconds += curve.at(sharing).output * float64(tokens)
		}
	}
	return seconds
}

// dearest is the price of the dearest request, which no concurrency shortens. It matters
// only for few requests, and those are all among the points.
func (m *Machine) dearest(each cost, set Set) (seconds float64) {
	for _, c := range set {
		read := Ratio(m.uncached(c), float64(c.Prompt)).V
		for _, p := range c.Points.List() {
			seconds = max(seconds, each.of(read*float64(p.Prompt.V), float64(p.Completion.V)))
		}
	}
	return seconds
}
