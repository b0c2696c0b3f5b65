package report

import (
	"cmp"
	"slices"
)

// A WhatIf is how long one client's work would take at each concurrency, if its
// requests are independent and it had the server to itself.
type WhatIf struct {
	Upstream string `json:"upstream"`
	Client   string `json:"client"`
	Model    string `json:"model"`
	Requests int64  `json:"requests"`
	// TookS is the time in which the client had a request in flight.
	TookS  Figure     `json:"took_s"`
	Levels []Forecast `json:"levels"`
	// BackToBack is set if most requests started as soon as the last had ended.
	BackToBack bool `json:"back_to_back"`
	// Best is the smallest concurrency that gives 90% of the highest speed.
	Best Forecast `json:"best"`
	// SpeedupIsLowerBound is set when prompts that may have been cached are priced
	// in full. Prefill gains little from batching, so that hides some of the gain.
	SpeedupIsLowerBound bool `json:"speedup_is_lower_bound"`
}

// A Forecast is the time at one concurrency. Speedup is against the lowest.
type Forecast struct {
	Concurrency int    `json:"concurrency"`
	Seconds     Figure `json:"seconds"`
	Speedup     Figure `json:"speedup"`
}

// whatIfs returns the clients that took the longest first.
func (d *dataset) whatIfs(uses []Utilization) []WhatIf {
	out := []WhatIf{}
	for _, u := range uses {
		for _, use := range u.Models {
			if use.Calibration == nil || len(use.Calibration.Levels) < 2 {
				continue
			}
			work := where(use.samples, func(s *sample) bool { return s.is(isSelected) && succeeded(s) && s.end > s.start })
			for client, samples := range groupBy(work, clientName) {
				if len(samples) > 1 {
					w := u.machine.forecast(use.Calibration, samples)
					w.Upstream, w.Client, w.Model = u.Upstream, d.clients.text(client), use.Model
					out = append(out, w)
				}
			}
		}
	}
	slices.SortFunc(out, func(a, b WhatIf) int {
		return cmp.Or(cmp.Compare(b.TookS.V, a.TookS.V), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Upstream, b.Upstream))
	})
	return out
}

// forecast takes the curve's shape from the calibration and its scale from the
// requests themselves, whose prompts and cache hits may differ from its own.
func (m *machine) forecast(c *Calibration, samples []*sample) WhatIf {
	levels := c.raw.Levels
	costs := make([]cost, len(levels))
	for i, l := range levels {
		costs[i] = c.costOf(l)
	}
	var had, expected float64
	for _, s := range samples {
		// A request that shared the server with two others had a third of it.
		had += s.seconds() / float64(s.sharing)
		expected += m.price(c.costAt(costs, float64(s.sharing)), s)
	}
	scale := had / expected

	w := WhatIf{Requests: int64(len(samples)), TookS: figure(busyIntervals(samples).seconds())}
	times := make([]float64, len(levels))
	for i, l := range levels {
		each := c.costAt(costs, float64(min(l.Concurrency, len(samples))))
		var longest float64
		for _, s := range samples {
			times[i] += scale * m.price(each, s)
			longest = max(longest, scale*m.price(costs[0], s))
		}
		times[i] = max(times[i], longest)
		w.Levels = append(w.Levels, Forecast{l.Concurrency, figure(times[i]), rough(times[0] / times[i])})
	}
	w.Best = w.Levels[max(slices.IndexFunc(times, func(t float64) bool { return slices.Min(times) >= mostOfPeak*t }), 0)]
	w.SpeedupIsLowerBound = c.Knee > levels[0].Concurrency && m.cacheInDoubt(c.costOf(c.peak), samples)
	_, atOnce := pacing(samples)
	w.BackToBack = atOnce*2 >= w.Requests
	return w
}

// costAt reads the curve between its levels, where throughput is taken to be linear.
func (c *Calibration) costAt(costs []cost, concurrency float64) cost {
	levels := c.raw.Levels
	i := 0
	for i < len(levels) && float64(levels[i].Concurrency) < concurrency {
		i++
	}
	if i == 0 || i == len(levels) {
		return costs[max(i-1, 0)]
	}
	far := (concurrency - float64(levels[i-1].Concurrency)) / float64(levels[i].Concurrency-levels[i-1].Concurrency)
	low, high := costs[i-1], costs[i]
	return cost{low.prompt + far*(high.prompt-low.prompt), 1 / ((1-far)/low.output + far/high.output)}
}
