package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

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

// Curves are an upstream's calibrations, each with the real traffic's concurrency
// laid over it.
func Curves(r *report.Report, u *report.Utilization) (sections []Section) {
	for _, m := range u.Models {
		if m.Calibration == nil {
			continue
		}
		c := Chart{Title: "Throughput by concurrency", Unit: "tok/s", XLabel: "requests at once"}
		curve := Series{Name: "Calibrated", Style: line}
		var levels []int
		for i, l := range m.Calibration.Levels {
			c.X = append(c.X, float64(i))
			c.Names = append(c.Names, fmt.Sprint(l.Concurrency))
			curve.Values = append(curve.Values, l.TotalTokS)
			levels = append(levels, l.Concurrency)
			if l.Concurrency == m.Calibration.Knee {
				c.Marks = []Mark{{X: float64(i), Label: "knee"}}
			}
		}
		traffic := Series{Name: "Real traffic's share of busy time", Style: shade, Unit: "%"}
		for _, share := range u.BusyUpTo(levels) {
			percent := record.Opt[float64]{V: unit.Round(100*share.V, 12), Known: share.Known}
			traffic.Values = append(traffic.Values, percent)
		}
		c.Series = []Series{traffic, curve}
		if !traffic.Values[0].Known {
			c.Series = []Series{curve}
		}
		drawn := Section{}
		s := Curve(m.Calibration, r.Zone)
		drawn.chart(c)
		s.Title = join(" ", s.Title, OnUpstream(r, u))
		s.Blocks = slices.Concat(drawn.Blocks, s.Blocks)
		sections = append(sections, s)
	}
	return sections
}

// Calibrations are what a period without requests has to show: each curve, and
// what it was measured on.
func Calibrations(r *report.Report) (sections []Section) {
	if filtersRequests(r) {
		return nil
	}
	for i := range r.Utilization {
		sections = append(sections, Curves(r, &r.Utilization[i])...)
	}
	if len(sections) == 0 {
		return nil
	}
	return append(sections, Environment(r))
}
