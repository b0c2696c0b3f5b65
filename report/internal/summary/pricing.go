package summary

import (
	"math"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
)

// A batching is how a model's speed goes with the number of requests at once, as far as that was seen.
type batching struct {
	*perf.Fit
	// levels are the concurrencies that are worth showing. Past slots, requests only wait.
	levels []int
	slots  float64
}

// batchingOf prefers a calibration, which is an experiment, to what the traffic happened to show.
// It returns nil if neither shows enough.
func (m *Machine) batchingOf(model *Model) *batching {
	limit := m.Setup.Number(model.Name, record.TraitBatchLimit)
	b := &batching{Fit: model.Fit}
	if c := model.Calibration; c != nil && len(c.Levels) > 1 {
		b.Fit = fitWith(nil, c, m.known(model), limit)
		for _, level := range c.Levels {
			b.levels = append(b.levels, level.Concurrency)
		}
	} else if b.Fit != nil && b.Seen.Running >= minObservedConcurrency {
		for level := 1; float64(level) <= math.Round(b.Seen.Running); level *= 2 {
			b.levels = append(b.levels, level)
		}
	}
	if b.Fit == nil || len(b.levels) == 0 {
		return nil
	}
	b.slots = float64(limit.Or(record.Some(int64(math.Round(b.Seen.Running)))).V)
	return b
}

// costAt is the server's time for each token of such requests, with so many in flight.
func (b *batching) costAt(shape perf.Shape, concurrency float64) cost {
	atOnce := min(max(concurrency, 1), b.slots)
	shape.Prompt = 0
	return cost{
		// So that no gain is promised from it, all the work on a prompt is taken to hold up the rest.
		prompt: b.Costs[perf.PerPromptToken] + b.Costs[perf.PerPreparedToken],
		output: b.Each(shape, atOnce) / shape.Output,
	}
}

// pricing returns how long some requests would take, sent so many at once to an otherwise idle server.
//
// It takes the shape from the model and the scale from the requests themselves, whose cache hits or
// sampling may differ from those that it was fitted to.
func (m *Machine) pricing(b *batching, set Set) (secondsAt func(concurrency float64) float64) {
	shape := m.shapeOf(set)
	at := func(concurrency float64) cost { return b.costAt(shape, concurrency) }
	scale := interval.Seconds(set.OwnTime()) / m.expected(at, set)
	slowest := m.dearest(at(1), set)
	return func(concurrency float64) float64 {
		return scale * max(m.price(at(min(concurrency, float64(set.Count()))), set), slowest)
	}
}

// expected is the server time that the requests should have taken, each at the concurrency that it met.
func (m *Machine) expected(at func(concurrency float64) cost, set Set) (seconds float64) {
	for _, c := range set {
		for sharing, tokens := range c.PromptSharing.Distribution().All() {
			seconds += at(sharing).prompt * float64(tokens) * m.readShare(c)
		}
		for sharing, tokens := range c.CompletionSharing.Distribution().All() {
			seconds += at(sharing).output * float64(tokens)
		}
	}
	return seconds
}

// dearest is the price of the dearest request, which no concurrency shortens. It matters
// only for few requests, and those are all among the points.
func (m *Machine) dearest(each cost, set Set) (seconds float64) {
	const few = 1000
	if set.Count() > few {
		return 0
	}
	for _, c := range set {
		read := Ratio(m.uncached(c), float64(c.Prompt)).V
		for _, p := range c.Points.List() {
			seconds = max(seconds, each.of(read*float64(p.Prompt.V), float64(p.Completion.V)))
		}
	}
	return seconds
}
