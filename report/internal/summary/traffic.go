package summary

import (
	"tacho/internal/interval"
	"tacho/store/rollup"
)

// A slotTraffic is a model's traffic in one load.
type slotTraffic struct {
	interval.Interval
	rollup.Traffic
}

// A slotEnergy is what a machine's GPUs used in one load, and the tokens that were made meanwhile.
type slotEnergy struct {
	interval.Interval
	joules, tokens float64
	requests       int64
}

func (m *Machine) addTraffic(l *rollup.Load) {
	for _, t := range l.Traffic {
		if m.traffic[t.Model] != nil || len(m.traffic) < maxModels {
			m.traffic[t.Model] = append(m.traffic[t.Model], slotTraffic{Interval: l.Span, Traffic: t})
		}
	}
}

func (m *Machine) addEnergy(l *rollup.Load) {
	use := slotEnergy{Interval: l.Span, tokens: l.SampledTokens, requests: l.Arrivals}
	for _, b := range l.Boards {
		use.joules += b.Power.Sum
	}
	if use.joules > 0 {
		m.energies = append(m.energies, use)
	}
}
