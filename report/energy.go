package report

import (
	"context"
	"math"

	"tacho/store/record"
)

// Energy is what an upstream's GPUs did. Power and energy are sums over them, and
// unknown unless each gave them.
type Energy struct {
	GPUs int `json:"gpus"`
	// GPUObservedS is the observed time for which there are samples.
	GPUObservedS float64 `json:"gpu_observed_s"`
	// GPUUtil is the driver's figure: the share of time in which any kernel ran.
	GPUUtil    Figure `json:"gpu_util"`
	AvgPowerW  Figure `json:"avg_power_w"`
	IdlePowerW Figure `json:"idle_power_w"`
	EnergyWh   Figure `json:"energy_wh"`
	// WhPer1kTokens includes the energy burnt idle.
	WhPer1kTokens   Figure `json:"wh_per_1k_tokens"`
	IdleEnergyShare Figure `json:"idle_energy_share"`
	Cost            Figure `json:"cost"`

	// The peaks are the highest readings, and the true ones may lie between two.
	PeakMemoryMiB    record.Opt[int64] `json:"peak_memory_mib"`
	PeakTemperatureC record.Opt[int64] `json:"peak_temperature_c"`
	// ThrottledShare is the share of samples in which power or heat held a GPU back.
	ThrottledShare Figure `json:"throttled_share"`

	joules, busyJoules float64
}

// A weighted is a mean in the making. With nothing added it is NaN.
type weighted struct{ sum, weight float64 }

func (w *weighted) add(v record.Opt[float64], weight float64) {
	if v.Known {
		w.sum, w.weight = w.sum+v.V*weight, w.weight+weight
	}
}

func (w weighted) mean() float64 { return w.sum / w.weight }

// A board sums up one GPU's samples, weighted by seconds.
type board struct {
	covered                           intervals
	util, power, idlePower, throttled weighted
	memory, temperature               record.Opt[int64]
	// powerAt is the power in each step of the timeline.
	powerAt []weighted
}

// cover adds a sample's time, and returns the seconds of it that are new. At a
// handover two processes sample the same GPU.
func (b *board) cover(during intervals) float64 {
	fresh := during.without(b.covered)
	if n := len(b.covered); n > 0 && len(fresh) > 0 && fresh[0].from < b.covered[n-1].to {
		b.covered = union(append(b.covered, fresh...))
		return fresh.seconds()
	}
	for _, part := range fresh {
		b.covered = b.covered.extend(part)
	}
	return fresh.seconds()
}

func (d *dataset) readGPUs(ctx context.Context, source Source) error {
	// A sample that reaches into the period may end after it.
	return source.GPUSamples(ctx, record.Span{From: d.span.From, To: d.span.To.Add(3 * record.SampleEvery)}, func(s *record.GPUSample) error {
		m, during := d.machine(s.Upstream), toInterval(s.Span)
		if m == nil || m.observed.overlap(during) == 0 {
			return nil
		}
		if m.boards[s.GPU] == nil {
			m.boards[s.GPU] = &board{powerAt: make([]weighted, d.steps.count)}
		}
		b := m.boards[s.GPU]
		seconds := b.cover(m.observed.clip(during))
		power := record.Opt[float64]{V: s.Joules().V / s.Duration().Seconds(), Known: s.Joules().Known}
		b.util.add(s.UtilPercent, seconds)
		b.power.add(power, seconds)
		// An exporter's energy counter lags, and would smear work into idle time.
		b.powerAt[d.steps.of(during.from)].add(s.PowerW.Or(power), seconds)
		if m.busy.overlap(during) == 0 {
			b.idlePower.add(s.PowerW.Or(power), seconds)
		}
		throttled := record.Opt[float64]{Known: s.Throttled.Known}
		if s.Throttled.V {
			throttled.V = 1
		}
		b.throttled.add(throttled, seconds)
		b.memory, b.temperature = record.Max(b.memory, s.MemoryMiB), record.Max(b.temperature, s.TemperatureC)
		return nil
	})
}

func (d *dataset) energy(m *machine) Energy {
	e := Energy{GPUs: len(m.boards)}
	if e.GPUs == 0 {
		return e
	}
	var util, throttled weighted
	var power, idlePower, idleJoules float64
	var covered []interval
	for _, b := range m.boards {
		util.add(record.Opt[float64]{V: b.util.mean(), Known: b.util.weight > 0}, b.util.weight)
		throttled.add(record.Opt[float64]{V: b.throttled.mean(), Known: b.throttled.weight > 0}, b.throttled.weight)
		power, idlePower = power+b.power.mean(), idlePower+b.idlePower.mean()
		e.joules += b.power.mean() * b.covered.seconds()
		if idle := b.covered.without(m.busy).seconds(); idle > 0 {
			idleJoules += min(b.idlePower.mean()*idle, b.power.mean()*b.covered.seconds())
		}
		covered = append(covered, b.covered...)
		e.PeakMemoryMiB, e.PeakTemperatureC = record.Max(e.PeakMemoryMiB, b.memory), record.Max(e.PeakTemperatureC, b.temperature)
		if e.GPUObservedS == 0 || b.covered.seconds() < e.GPUObservedS {
			e.GPUObservedS = math.Round(b.covered.seconds()*1000) / 1000
		}
	}
	wh := e.joules / 3600
	e.GPUUtil, e.ThrottledShare = share(util.mean(), 100), share(throttled.mean(), 1)
	e.AvgPowerW, e.IdlePowerW, e.EnergyWh = figure(power), figure(idlePower), figure(wh)
	e.WhPer1kTokens, e.IdleEnergyShare = figure(wh/tokensIn(m.samples, union(covered))*1000), share(idleJoules, e.joules)
	if e.busyJoules = e.joules - idleJoules; d.opts.ElectricityPrice > 0 {
		e.Cost = figure(wh / 1000 * d.opts.ElectricityPrice)
	}
	return e
}

// tokensIn is the completion tokens generated in set. A request across an edge
// is shared out by time.
func tokensIn(samples []*sample, set intervals) (tokens float64) {
	for _, s := range samples {
		if s.completion > 0 {
			tokens += float64(s.completion) * set.shareOf(s.interval())
		}
	}
	return tokens
}
