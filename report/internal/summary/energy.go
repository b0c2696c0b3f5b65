package summary

import (
	"maps"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// Energy is what a machine's GPUs did. Power and energy are sums over them, and
// unknown unless each gave them.
type Energy struct {
	GPUs int
	// SampledS is the observed time for which every GPU has samples.
	SampledS float64
	// Util is the driver's figure, and Throttled the time in which power or heat held a GPU back.
	// Both are shares.
	Util, Throttled    Value
	PowerW, IdlePowerW Value
	Joules, IdleJoules Value
	// SharedWith are the other upstreams that had one of the GPUs at the same time. If there are any, the idle
	// figures are unknown. OwnJoules is this one's part of Joules, by server time.
	SharedWith []string
	OwnJoules  Value
	// Tokens were generated in the sampled time.
	Tokens                  float64
	MemoryMiB, TemperatureC record.Opt[int64]
}

// addBoards takes no more of a GPU's time than was observed.
func (m *Machine) addBoards(l *rollup.Load, observed int64, step *step) {
	m.sampledTokens += l.SampledTokens
	for _, b := range l.Boards {
		unobserved := max(b.Sampled-observed, 0)
		b.Sampled -= unobserved
		b.Idle = max(b.Idle-unobserved, 0)
		if m.boards[b.GPU] == nil {
			m.boards[b.GPU] = &rollup.Board{GPU: b.GPU}
		}
		m.boards[b.GPU].Merge(&b)
		step.addDraw(&b)
	}
}

func joulesOf(b *rollup.Board) Value { return times(b.Power.Value(), interval.Seconds(b.Sampled)) }

func (m *Machine) energy() Energy {
	if len(m.boards) == 0 {
		return Energy{}
	}
	zero := record.Some(0.0)
	e := Energy{
		GPUs:       len(m.boards),
		PowerW:     zero,
		IdlePowerW: zero,
		Joules:     zero,
		IdleJoules: zero,
		Tokens:     m.sampledTokens,
	}
	var all rollup.Board
	for i, gpu := range slices.Sorted(maps.Keys(m.boards)) {
		b := m.boards[gpu]
		all.Merge(b)
		sampled := interval.Seconds(b.Sampled)
		if i == 0 || sampled < e.SampledS {
			e.SampledS = sampled
		}
		joules := joulesOf(b)
		e.PowerW = plus(e.PowerW, b.Power.Value())
		e.IdlePowerW = plus(e.IdlePowerW, b.IdlePowerW())
		e.Joules = plus(e.Joules, joules)
		if b.Idle > 0 {
			idle := times(b.IdlePowerW(), interval.Seconds(b.Idle))
			idle.V = min(idle.V, joules.V)
			e.IdleJoules = plus(e.IdleJoules, idle)
		}
	}
	e.Util = times(all.Util.Value(), 0.01)
	e.Throttled = all.Throttled.Value()
	e.MemoryMiB = all.MemoryMiB
	e.TemperatureC = all.TemperatureC
	return e
}
