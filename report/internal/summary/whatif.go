package summary

import (
	"cmp"
	"math"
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
	// Independent is set for a batch, the only work that can be sent more at once.
	Independent bool
	// AtOnce is how many it had in flight today, on average while it had any.
	AtOnce float64
	// Best is the index of the smallest concurrency that gives most of the highest speed,
	// of those that leave other clients their slots.
	Best int
	// SpeedupIsLowerBound is set when prompts that may have been cached are priced
	// in full. Prefill gains little from batching, so that hides some of the gain.
	SpeedupIsLowerBound bool
}

// A Forecast is the time at one concurrency. Speedup is against the concurrency that the client has today.
type Forecast struct {
	Concurrency int
	Seconds     float64
	Speedup     Value
}

// Gains reports whether the best concurrency is clearly quicker than today's.
func (w *WhatIf) Gains() bool { return w.Levels[w.Best].Speedup.V*mostOfPeak > 1 }

type workload struct{ client, model string }

// WhatIf returns nil if there is none for that client and served model.
func (m *Machine) WhatIf(client, model string) *WhatIf {
	return m.whatIfs[workload{client: client, model: model}]
}

func (s *Summary) whatIfs() (all []*WhatIf) {
	for _, m := range s.Machines {
		for _, model := range m.Models {
			batching := m.batchingOf(model)
			if batching == nil {
				continue
			}
			for _, client := range model.Requests.Succeeded().Where(s.Filter.Admits).GroupBy(Client) {
				if client.Count() > 1 && client.Seconds() > 0 && client.Name != record.Others {
					w := m.whatIf(model, batching, client)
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

func (m *Machine) whatIf(model *Model, b *batching, client Group) *WhatIf {
	w := &WhatIf{Upstream: m.Name, Client: client.Name, Model: model.Name, Requests: client.Count()}
	// Callers that a rule joins may have overlapped, but not for longer than the client was at work.
	starts := client.Starts()
	held := interval.Seconds(client.Sum(func(c *rollup.Cell) int64 { return c.HeldTime }))
	longest := client.Latency().Percentile(100).V / 1000
	w.TookS = min(held, interval.Seconds(starts.Length())+1.01*longest)
	// A request from before the period may have held all of that time already.
	w.TookS = max(w.TookS, client.Seconds()/float64(w.Requests))
	w.BackToBack = 2*client.Sum(func(c *rollup.Cell) int64 { return c.BackToBack }) >= w.Requests
	w.Independent = client.Batch()
	w.AtOnce = max(client.Seconds()/w.TookS, 1)

	secondsAt := m.pricing(b, client.Set)
	today := secondsAt(w.AtOnce)
	for _, level := range b.levels {
		seconds := secondsAt(float64(level))
		forecast := Forecast{Concurrency: level, Seconds: seconds, Speedup: Ratio(today, seconds)}
		w.Levels = append(w.Levels, forecast)
	}
	slots := m.slotsFor(model, client.Name)
	w.Best = bestOf(w.Levels, slots)
	shape := m.shapeOf(client.Set)
	full := b.costAt(shape, b.slots)
	mayGain := full.output < mostOfPeak*b.costAt(shape, w.AtOnce).output &&
		(!slots.Known || float64(slots.V) > w.AtOnce)
	w.SpeedupIsLowerBound = mayGain && m.cacheInDoubt(full, client.Set)
	return w
}

// slotsFor is the most that a client may send at once without making anyone wait.
func (m *Machine) slotsFor(model *Model, client string) record.Opt[int64] {
	slots := m.Setup.Number(model.Name, record.TraitBatchLimit)
	others := model.Requests.Without(record.Test).Where(func(k *record.Kind) bool { return k.Client != client })
	if len(others) > 0 {
		slots.V -= max(slots.V/4, 1)
	}
	return slots
}

func bestOf(levels []Forecast, slots record.Opt[int64]) int {
	quickest := math.Inf(1)
	for _, f := range levels {
		if !slots.Known || int64(f.Concurrency) <= slots.V {
			quickest = min(quickest, f.Seconds)
		}
	}
	return max(slices.IndexFunc(levels, func(f Forecast) bool { return quickest >= mostOfPeak*f.Seconds }), 0)
}
