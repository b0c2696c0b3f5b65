package summary

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A WhatIf is how long one client's work would take at each concurrency, if its
// requests are independent and it had the server to itself.
type WhatIf struct {
	Upstream, Client, Model string
	Requests                int64
	// TookS is the time in which the client had a request in flight.
	TookS  float64
	Levels []Forecast
	// BackToBack is set if most requests started as soon as the last had ended.
	BackToBack bool
	// Best is the index of the smallest concurrency that gives most of the highest speed.
	Best int
	// SpeedupIsLowerBound is set when prompts that may have been cached are priced
	// in full. Prefill gains little from batching, so that hides some of the gain.
	SpeedupIsLowerBound bool
}

// A Forecast is the time at one concurrency. Speedup is against the lowest.
type Forecast struct {
	Concurrency int
	Seconds     float64
	Speedup     Value
}

type workload struct{ client, model string }

// WhatIf returns nil if there is none for that client and served model.
func (m *Machine) WhatIf(client, model string) *WhatIf {
	return m.whatIfs[workload{client: client, model: model}]
}

func (s *Summary) whatIfs() (all []*WhatIf) {
	for _, m := range s.Machines {
		for _, model := range m.Models {
			if model.Calibration == nil || len(model.Calibration.Levels) < 2 {
				continue
			}
			for _, client := range model.Requests.Succeeded().Where(s.Filter.Admits).GroupBy(Client) {
				if client.Count() > 1 && client.Seconds() > 0 && client.Name != record.Others {
					w := m.whatIf(model, client)
					m.whatIfs[workload{client: client.Name, model: model.Name}] = w
					all = append(all, w)
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b *WhatIf) int {
		return cmp.Or(
			cmp.Compare(b.TookS, a.TookS),
			cmp.Compare(a.Client, b.Client),
			cmp.Compare(a.Model, b.Model),
			cmp.Compare(a.Upstream, b.Upstream),
		)
	})
	return all
}

// whatIf takes the curve's shape from the calibration and its scale from the
// requests themselves, whose prompts and cache hits may differ from its own.
func (m *Machine) whatIf(model *Model, client Group) *WhatIf {
	c := model.Calibration
	w := &WhatIf{Upstream: m.Name, Client: client.Name, Model: model.Name, Requests: client.Count()}
	// Callers that a rule joins may have overlapped, but not for longer than the client was at work.
	starts := client.Starts()
	held := interval.Seconds(client.Sum(func(c *rollup.Cell) int64 { return c.HeldTime }))
	longest := client.Latency().Percentile(100).V / 1000
	w.TookS = min(held, interval.Seconds(starts.Length())+1.01*longest)
	// A request from before the period may have held all of that time already.
	w.TookS = max(w.TookS, client.Seconds()/float64(w.Requests))
	w.BackToBack = 2*client.Sum(func(c *rollup.Cell) int64 { return c.BackToBack }) >= w.Requests
	w.SpeedupIsLowerBound = KneeOf(c) > c.Levels[0].Concurrency && m.cacheInDoubt(costOf(c, PeakOf(c)), client.Set)

	curve := curveOf(c)
	had := interval.Seconds(client.Sum(func(c *rollup.Cell) int64 { return c.OwnTime }))
	scale := had / m.expected(curve, client.Set)
	slowest := m.dearest(curve.costs[0], client.Set)
	times := make([]float64, len(c.Levels))
	for i, level := range c.Levels {
		each := curve.at(float64(min(int64(level.Concurrency), w.Requests)))
		times[i] = scale * max(m.price(each, client.Set), slowest)
		forecast := Forecast{Concurrency: level.Concurrency, Seconds: times[i], Speedup: Ratio(times[0], times[i])}
		w.Levels = append(w.Levels, forecast)
	}
	w.Best = max(slices.IndexFunc(times, func(t float64) bool { return slices.Min(times) >= mostOfPeak*t }), 0)
	return w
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
