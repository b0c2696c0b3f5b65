package summary

import (
	"maps"
	"slices"

	"tacho/internal/interval"
	"tacho/store/rollup"
)

// A Peak is a machine's busiest hour.
type Peak struct {
	// Hour is empty if nothing was generated.
	Hour interval.Interval
	// Use is as [Use.Real] for that hour, with prompts where that is known.
	Use Value
}

// slotTokens are what a model generated in the slot that starts then.
type slotTokens struct {
	at     int64
	tokens float64
}

// busiestHour may start at any slot, so that a rush across the hour is not split.
func (m *Machine) busiestHour() (peak Peak) {
	work := map[int64]float64{}
	for _, model := range m.Models {
		perToken := 1.0
		if m.Use.Real.Known {
			perToken = Ratio(1, model.TokS.V).V
		}
		for _, slot := range model.slots {
			work[slot.at] += slot.tokens * perToken
		}
	}
	hour := rollup.Hour.Microseconds()
	starts := slices.Sorted(maps.Keys(work))
	var most, sum float64
	next := 0
	for _, start := range starts {
		for ; next < len(starts) && starts[next] < start+hour; next++ {
			sum += work[starts[next]]
		}
		if sum > most {
			most = sum
			peak.Hour = interval.Interval{From: start, To: start + hour}
		}
		sum -= work[start]
	}
	if m.Use.Real.Known {
		withPrompts := max(Ratio(m.Use.ByPhase.V, m.Use.Real.V).V, 1)
		peak.Use = Ratio(most*withPrompts, min(m.Observed.Seconds(), interval.Seconds(hour)))
	}
	return peak
}
