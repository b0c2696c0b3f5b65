package hardware

import (
	"time"

	"tacho/store/record"
)

// A track sums one GPU's readings into samples.
type track struct {
	last reading
	at   time.Time

	sample      record.GPUSample
	util, power mean
}

// A mean is weighted by time.
type mean struct{ sum, seconds float64 }

func (m *mean) add(v record.Opt[float64], seconds float64) {
	if v.Known {
		m.sum, m.seconds = m.sum+v.V*seconds, m.seconds+seconds
	}
}

func (m *mean) value() record.Opt[float64] {
	if m.seconds == 0 {
		return record.Opt[float64]{}
	}
	return record.Some(m.sum / m.seconds)
}

// add takes a reading, which stands for the time since the last.
func (t *track) add(r reading, now time.Time, emit func(record.GPUSample)) {
	now = now.Round(0) // a stepped clock or a suspended machine shows only on the wall clock
	last, from, step := t.last, t.at, now.Sub(t.at)
	t.last, t.at = r, now
	if step <= 0 || step > maxStep {
		t.flush(emit)
		return
	}
	s := &t.sample
	if s.GPU == "" {
		s.GPU, s.From, s.EnergyJ = r.UUID, from, record.Some(0.0)
	}
	s.To = now
	t.util.add(r.UtilPercent, step.Seconds())
	t.power.add(r.PowerW, step.Seconds())
	// The counter starts again when the driver is reloaded.
	if grown := r.EnergyJ.V - last.EnergyJ.V; s.EnergyJ.Known && r.EnergyJ.Known && last.EnergyJ.Known && grown >= 0 {
		s.EnergyJ.V += grown
	} else {
		s.EnergyJ = record.Opt[float64]{}
	}
	s.MemoryMiB, s.PowerLimitW, s.TemperatureC = record.Max(s.MemoryMiB, r.MemoryMiB), record.Max(s.PowerLimitW, r.PowerLimitW), record.Max(s.TemperatureC, r.TemperatureC)
	if !s.Throttled.V {
		s.Throttled = r.Throttled.Or(s.Throttled)
	}
	if s.Duration() >= record.SampleEvery {
		t.flush(emit)
	}
}

func (t *track) flush(emit func(record.GPUSample)) {
	if t.sample.GPU != "" {
		t.sample.UtilPercent, t.sample.PowerW = t.util.value(), t.power.value()
		emit(t.sample)
	}
	*t = track{last: t.last, at: t.at}
}
