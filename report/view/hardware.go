package view

import (
	"fmt"
	"time"

	"tacho/report"
	"tacho/report/unit"
)

// Hardware sets the driver's figures beside tacho's, for one upstream.
func Hardware(r *report.Report, u *report.Utilization) Section { return hardware(r, u, speedLimits(u)) }

func hardware(r *report.Report, u *report.Utilization, limits []Fact) Section {
	s := Section{Title: join(" ", "Hardware", OnUpstream(r, u))}
	var facts []Fact
	add := func(known bool, label, value string, details ...string) {
		if known {
			facts = append(facts, Fact{Label: label, Value: value, Detail: join("; ", details...)})
		}
	}
	add(u.GPUUtil.Known, "Driver's figure", unit.Percent(u.GPUUtil),
		"of the time some kernel ran, however little it did",
		when(u.ThrottledShare.V > 0, "throttled in "+unit.Percent(u.ThrottledShare)+" of samples"))
	add(u.AvgPowerW.Known, "Power", unit.Number(u.AvgPowerW, "W"),
		join(", ", "on average", when(u.IdlePowerW.Known, unit.Number(u.IdlePowerW, "W idle"))),
		when(u.PeakTemperatureC.Known, "at least "+unit.Tokens(u.PeakTemperatureC)+" °C at its hottest"))
	shared := len(u.GPUsSharedWith) > 0
	perTokens := when(u.WhPer1kTokens.Known,
		unit.About(u.Estimated, unit.Number(u.WhPer1kTokens, "Wh"))+" per 1k tokens")
	add(u.EnergyWh.Known, "Energy", unit.Number(u.EnergyWh, "Wh"), when(!shared, perTokens),
		when(u.IdleEnergyShare.Known, unit.Percent(u.IdleEnergyShare)+" burnt idle"),
		when(u.Cost.Known, "cost "+unit.Number(u.Cost, r.Currency)))
	add(u.OwnEnergyWh.Known && shared, "Its part", unit.Number(u.OwnEnergyWh, "Wh"),
		"by server time, as it shares a GPU with "+some(u.GPUsSharedWith), perTokens)
	for _, m := range u.Models[:min(len(u.Models), maxRows)] {
		add(m.TokS.Known, "Capability", capabilityText(&m.Capability, "tok/s"),
			join(": ", m.Model, capabilityDetail(&m.Capability, r.Zone)), efficiency(m.Calibration))
	}
	facts = append(facts, limits...)
	add(u.RealByPhase.Known, "With prompts", withPrompts(u),
		"real utilization, plus reading more prompt tokens than the calibration had",
		when(u.RealByPhaseIsUpperBound, "less if prompts were cached"))
	add(u.ServerCacheHitShare.Known, "Prefix cache", unit.Percent(u.ServerCacheHitShare),
		"of prompt tokens were cached, by the server's counters")
	var bands []string
	for _, b := range u.Bands[1:] {
		bands = append(bands, when(b.Share.V > 0, fmt.Sprintf("%s at %s", unit.Percent(b.Share), b.Name)))
	}
	add(u.Busy.Known, "Concurrency", unit.Percent(u.Bands[0].Share)+" idle", join(", ", bands...))
	add(u.WaitingShare.V > 0 || u.Preemptions.V > 0, "Server's queue", unit.Percent(u.WaitingShare),
		"of the time had requests waiting",
		when(u.PeakKVUse.Known, "KV cache at least "+unit.Percent(u.PeakKVUse)+" full at its peak"),
		when(u.Preemptions.V > 0, unit.Of(u.Preemptions.V, "preemption")))
	add(u.DraftAcceptance.Known, "Speculation", unit.Percent(u.DraftAcceptance), "of drafted tokens were accepted")
	s.facts(facts)
	return s
}

func capabilityDetail(c *report.Capability, zone *time.Location) string {
	if c.Source != report.SourceCalibrated {
		return capabilitySource(c)
	}
	return join("; ", "calibrated "+unit.Time(c.Calibration.At, zone)+" with "+shape(c.Calibration),
		when(c.Calibration.Noisy, "noisy"), when(c.Calibration.Stale != "", "stale: "+c.Calibration.Stale))
}

func shape(c *report.Calibration) string {
	return fmt.Sprintf("%s tokens in, %s out", unit.Count(int64(c.InputTokens)), unit.Count(int64(c.OutputTokens)))
}

func efficiency(c *report.Calibration) string {
	if c == nil || !c.TokPerW.Known && !c.TokPer1kUSD.Known {
		return ""
	}
	return "one request gets " + join(" and ", when(c.TokPerW.Known, unit.Number(c.TokPerW, "tok/s per W")),
		when(c.TokPer1kUSD.Known, unit.Number(c.TokPer1kUSD, "tok/s per $1k")))
}
