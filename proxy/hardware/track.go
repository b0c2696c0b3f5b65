package hardware

import (
	"time"

	"tacho/store/record"
)

// A track sums one GPU's readings into samples.
type track struct {
	last reading
	at   time.Time
	// undated is set while last is an exporter's first reading, which may have
	// been taken long before at.
	undated bool

	sample      record.GPUSample
	util, power mean
}

// A mean is weighted by time.
type mean struct{ sum, seconds float64 }

func (m *mean) add(v record.Opt[float64], seconds float64) {
	if v.Known {
		m.sum += v.V * seconds
		m.seconds += seconds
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
	// A board's counter never stands still, so the exporter has not read it again.
	if r.Cached && r.EnergyJ.Known && r.EnergyJ == t.last.EnergyJ {
		return
	}
	now = now.Round(0) // a stepped clock or a suspended machine shows only on the wall clock
	from := t.at
	step := now.Sub(from)
	joules := t.energySinceLast(&r)
	t.undated = r.Cached && from.IsZero()
	t.last = r
	t.at = now
	if step <= 0 || step > longestStep(&r) {
		t.flush(emit)
		return
	}
	s := &t.sample
	if s.GPU == "" {
		*s = record.GPUSample{GPU: r.UUID, Span: record.Span{From: from}, EnergyJ: record.Some(0.0)}
	}
	s.To = now
	t.util.add(r.UtilPercent, step.Seconds())
	t.power.add(r.PowerW, step.Seconds())
	if s.EnergyJ.Known && joules.Known {
		s.EnergyJ.V += joules.V
	} else {
		s.EnergyJ = record.Opt[float64]{}
	}
	s.MemoryMiB = record.Max(s.MemoryMiB, r.MemoryMiB)
	s.PowerLimitW = record.Max(s.PowerLimitW, r.PowerLimitW)
	s.TemperatureC = record.Max(s.TemperatureC, r.TemperatureC)
	if !s.Throttled.V {
		s.Throttled = r.Throttled.Or(s.Throttled)
	}
	if s.Duration() >= record.SampleEvery {
		t.flush(emit)
	}
}

func longestStep(r *reading) time.Duration {
	if r.Cached && r.EnergyJ.Known {
		return maxRefresh
	}
	return maxStep
}

func (t *track) energySinceLast(r *reading) record.Opt[float64] {
	grown := r.EnergyJ.V - t.last.EnergyJ.V
	// The counter starts again when the driver is reloaded.
	if t.undated || !r.EnergyJ.Known || !t.last.EnergyJ.Known || grown < 0 {
		return record.Opt[float64]{}
	}
	return record.Some(grown)
}

func (t *track) flush(emit func(record.GPUSample)) {
	if t.sample.GPU != "" {
		t.sample.UtilPercent = t.util.value()
		t.sample.PowerW = t.power.value()
		emit(t.sample)
	}
	*t = track{last: t.last, at: t.at, undated: t.undated}
}
