package rollup

import (
	"tacho/internal/interval"
	"tacho/store/record"
)

// A Board sums up one GPU's samples. Its means are weighted by seconds.
type Board struct {
	GPU string
	// Sampled is the time that has samples, and Idle the part with no request in flight.
	Sampled, Idle int64

	Util, Throttled Mean
	// Power is by the energy counter where there is one. An exporter's counter lags, and would
	// smear work into idle time, so Draw and IdleDraw prefer the power readings.
	Power, Draw, IdleDraw Mean
	// EdgeDraw is IdleDraw for samples that reach out of the slot, where there may have been work.
	EdgeDraw Mean

	MemoryMiB, TemperatureC record.Opt[int64]
}

// A Mean is one in the making.
type Mean struct{ Sum, Weight float64 }

// Add takes a value, unless it is unknown.
func (m *Mean) Add(v record.Opt[float64], weight float64) {
	if v.Known {
		m.Sum += v.V * weight
		m.Weight += weight
	}
}

// Merge adds other to m.
func (m *Mean) Merge(other Mean) {
	m.Sum += other.Sum
	m.Weight += other.Weight
}

// Value is unknown if nothing was added.
func (m Mean) Value() record.Opt[float64] {
	if m.Weight == 0 {
		return record.Opt[float64]{}
	}
	return record.Some(m.Sum / m.Weight)
}

// Merge adds other to b.
func (b *Board) Merge(other *Board) {
	b.Sampled += other.Sampled
	b.Idle += other.Idle
	b.Util.Merge(other.Util)
	b.Throttled.Merge(other.Throttled)
	b.Power.Merge(other.Power)
	b.Draw.Merge(other.Draw)
	b.IdleDraw.Merge(other.IdleDraw)
	b.EdgeDraw.Merge(other.EdgeDraw)
	b.MemoryMiB = record.Max(b.MemoryMiB, other.MemoryMiB)
	b.TemperatureC = record.Max(b.TemperatureC, other.TemperatureC)
}

// IdlePowerW is the mean power with no request in flight.
func (b *Board) IdlePowerW() record.Opt[float64] { return b.IdleDraw.Value().Or(b.EdgeDraw.Value()) }

// setBoards returns the time in which any GPU was sampled.
func (l *Load) setBoards(samples []record.GPUSample, busy interval.Set) interval.Set {
	var boards table[string, Board]
	covered := map[string]interval.Set{}
	var sampled interval.Set
	for i := range samples {
		s := &samples[i]
		during := interval.Of(s.Span).Within(l.Span)
		if during.Length() == 0 {
			continue
		}
		// At a handover two processes sample the same GPU.
		fresh := interval.Set{during}.Without(covered[s.GPU])
		covered[s.GPU] = covered[s.GPU].Add(during)
		sampled = sampled.Add(during)
		b := boards.get(s.GPU, func() *Board { return &Board{GPU: s.GPU} })
		b.add(s, fresh, busy)
	}
	for _, b := range boards.rows {
		l.Boards = append(l.Boards, *b)
	}
	return sampled
}

func (b *Board) add(s *record.GPUSample, during, busy interval.Set) {
	idle := during.Without(busy).Length()
	b.Sampled += during.Length()
	b.Idle += idle

	seconds := during.Seconds()
	power := record.Opt[float64]{V: s.Joules().V / s.Duration().Seconds(), Known: s.Joules().Known}
	b.Util.Add(s.UtilPercent, seconds)
	b.Power.Add(power, seconds)
	b.Draw.Add(s.PowerW.Or(power), seconds)
	switch idle {
	case interval.Of(s.Span).Length():
		b.IdleDraw.Add(s.PowerW.Or(power), seconds)
	case during.Length():
		b.EdgeDraw.Add(s.PowerW.Or(power), seconds)
	}
	throttled := record.Opt[float64]{Known: s.Throttled.Known}
	if s.Throttled.V {
		throttled.V = 1
	}
	b.Throttled.Add(throttled, seconds)
	b.MemoryMiB = record.Max(b.MemoryMiB, s.MemoryMiB)
	b.TemperatureC = record.Max(b.TemperatureC, s.TemperatureC)
}
