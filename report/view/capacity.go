package view

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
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
	add(u.EnergyWh.Known, "Energy", unit.Number(u.EnergyWh, "Wh"),
		when(u.WhPer1kTokens.Known, unit.About(u.Estimated, unit.Number(u.WhPer1kTokens, "Wh"))+" per 1k tokens"),
		when(u.IdleEnergyShare.Known, unit.Percent(u.IdleEnergyShare)+" burnt idle"),
		when(u.Cost.Known, "cost "+unit.Number(u.Cost, r.Currency)))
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

// Curve is a calibration's levels, with its knee marked.
func Curve(c *report.Calibration, zone *time.Location) Section {
	s := Section{Title: "Calibration of " + c.Model}
	s.facts([]Fact{
		{
			Label: "Capability",
			Value: when(c.StillRising, "at least ") + unit.Number(c.CapabilityTokS, "tok/s"),
			Detail: join("; ",
				fmt.Sprintf("%d at once reach 90%% of it", c.Knee),
				shape(c),
				unit.Time(c.At, zone),
				efficiency(c)),
		},
	})
	t := &Table{
		Names: 1,
		Head: []string{
			"At once", "Total tok/s", "Spread", "Runs", "Each tok/s", "1st token", "Prefill tok/s", "Power",
		},
	}
	for _, l := range c.Levels {
		bar := strings.Repeat("█", int(math.Ceil(10*l.TotalTokS.V/c.CapabilityTokS.V)))
		row := t.row(
			join(" ", fmt.Sprint(l.Concurrency), when(l.Concurrency == c.Knee, "knee")),
			unit.Number(l.TotalTokS, ""),
			unit.Number(l.MinTotalTokS, "")+"–"+unit.Number(l.MaxTotalTokS, ""),
			fmt.Sprint(l.Runs),
			unit.Number(l.RequestTokS, ""),
			unit.Millis(l.FirstTokenMS),
			unit.Number(l.PrefillTokS, ""),
			unit.Number(l.PowerW, "W"))
		row[1].Bar = bar + strings.Repeat("░", max(10-len([]rune(bar)), 0))
	}
	s.table(t, len(c.Levels))
	var notes []Item
	if c.Stale != "" {
		notes = append(notes, Item{Text: "Stale: " + c.Stale + ". Run `tacho calibrate` again."})
	}
	for _, warning := range c.Warnings {
		notes = append(notes, Item{Text: warning})
	}
	s.items(notes)
	return s
}

// WhatIf is how long the largest batches of independent requests would take at each
// concurrency: all of them, or those that may gain from sending more at once.
func WhatIf(r *report.Report, all bool) Section {
	s := Section{Title: "What if clients sent more at once"}
	// Each calibration has levels of its own, and so a table.
	type served struct{ upstream, model string }
	tables := map[served]*Table{}
	var order []*Table
	for _, w := range r.WhatIf {
		if !w.Independent || !all && !w.Gains && !w.SpeedupIsLowerBound {
			continue
		}
		const columns = 6
		levels := w.Levels
		if len(levels) > columns {
			levels = append(levels[:1:1], levels[len(levels)-columns+1:]...)
		}
		key := served{upstream: w.Upstream, model: w.Model}
		t := tables[key]
		if t == nil {
			title := "Client" + when(len(r.Environment) > 1, " of "+w.Model+r.On(w.Upstream))
			t = &Table{Names: 1, Head: []string{title, "At once", "Took"}}
			for _, l := range levels {
				t.Head = append(t.Head, fmt.Sprint("At ", l.Concurrency))
			}
			t.Head = append(t.Head, "Most gain")
			tables[key] = t
			order = append(order, t)
		}
		client := cmp.Or(w.Client, record.Unnamed)
		cells := []string{client, unit.Number(w.AtOnce, ""), unit.Rough(w.TookS.V)}
		for _, l := range levels {
			cells = append(cells, "~"+unit.Rough(l.Seconds.V))
		}
		gain := fmt.Sprintf("~%s× at %d", unit.Number(w.Best.Speedup, ""), w.Best.Concurrency)
		switch {
		case w.SpeedupIsLowerBound:
			gain = "≥" + strings.TrimPrefix(gain, "~")
		case !w.Gains:
			gain = "little"
		}
		row := t.row(append(cells, gain)...)
		row[2].Requests = requestsWith("client", client)
	}
	for _, t := range order {
		s.table(t, maxRows)
	}
	s.text(when(len(order) > 0,
		"How long the same work would take at each concurrency, by the calibrated curve, "+
			"if the requests are independent. The gain is over today's. People's chat and agents are left out."))
	return s
}
