package report

import (
	"math"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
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
	// OwnEnergyWh is the upstream's part of that, by server time, where it shares a GPU. Otherwise it is all.
	OwnEnergyWh Figure `json:"own_energy_wh"`
	// WhPer1kTokens is of OwnEnergyWh, and includes the energy burnt idle.
	WhPer1kTokens   Figure `json:"wh_per_1k_tokens"`
	IdleEnergyShare Figure `json:"idle_energy_share"`
	Cost            Figure `json:"cost"`

	// The peaks are the highest readings, and the true ones may lie between two.
	PeakMemoryMiB    record.Opt[int64] `json:"peak_memory_mib"`
	PeakTemperatureC record.Opt[int64] `json:"peak_temperature_c"`
	// ThrottledShare is the share of samples in which power or heat held a GPU back.
	ThrottledShare Figure `json:"throttled_share"`
}

// newEnergy takes a price for each kWh, or 0.
func newEnergy(e *summary.Energy, price float64) Energy {
	out := Energy{
		GPUs:             e.GPUs,
		GPUObservedS:     math.Round(e.SampledS*1000) / 1000,
		GPUUtil:          figure.Share(e.Util),
		AvgPowerW:        figure.Round(e.PowerW),
		IdlePowerW:       figure.Round(e.IdlePowerW),
		PeakMemoryMiB:    e.MemoryMiB,
		PeakTemperatureC: e.TemperatureC,
		ThrottledShare:   figure.Share(e.Throttled),
	}
	if !e.Joules.Known {
		return out
	}
	ownWh := e.OwnJoules.V / 3600
	out.EnergyWh = figure.Of(e.Joules.V / 3600)
	out.OwnEnergyWh = figure.Of(ownWh)
	out.WhPer1kTokens = figure.Round(summary.Ratio(ownWh, e.Tokens/1000))
	if e.IdleJoules.Known {
		out.IdleEnergyShare = share(e.IdleJoules.V, e.Joules.V)
	}
	out.Cost = figure.Round(energyCost(e.Joules, price))
	return out
}

func energyCost(joules summary.Value, price float64) summary.Value {
	const joulesPerKWh = 3.6e6
	return summary.Value{V: joules.V / joulesPerKWh * price, Known: joules.Known && price > 0}
}
