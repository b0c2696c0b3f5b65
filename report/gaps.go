package report

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report/unit"
)

// A Gap is something that the report could not measure.
type Gap struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// minDowntime is the shortest downtime worth a line, in seconds. A report made
// while serving always trails the last heartbeat by a few.
const minDowntime = 60

type gaps []Gap

func (g *gaps) add(when bool, kind, format string, args ...any) {
	if when {
		*g = append(*g, Gap{kind, fmt.Sprintf(format, args...)})
	}
}

func (d *dataset) gaps(r *Report) []Gap {
	var g gaps
	g.add(r.Totals.LostRecords > 0, "lost_records", "%s could not be stored, so every total is too low. The log of `tacho serve` says why.",
		unit.Of(r.Totals.LostRecords, "request"))
	for i := range r.Utilization {
		u := &r.Utilization[i]
		d.machineGaps(&g, u, r.On(u.Upstream))
		bounded := func(w WhatIf) bool { return w.Upstream == u.Upstream && w.SpeedupIsLowerBound }
		if u.RealByPhaseIsUpperBound || slices.ContainsFunc(r.WhatIf, bounded) {
			g.add(true, "cached_tokens", "Cached prompt tokens%s. Prompts are priced in full, so the utilization "+
				"with prompts may be too high and the gain from batching too low. %s", r.On(u.Upstream), d.cacheAdvice(u.machine))
		}
	}
	for _, e := range r.Environment {
		var keys []string
		for _, key := range e.Missing {
			keys = append(keys, string(key))
		}
		gap := Gap{"environment", fmt.Sprintf("Parts of the environment%s: %s. Set them in the [[upstream]] settings; "+
			"a server that wants a key is probed only with TACHO_UPSTREAM_KEY.", r.On(e.Upstream), strings.Join(keys, ", "))}
		if len(keys) > 0 && !slices.Contains(g, gap) {
			g = append(g, gap)
		}
	}
	d.countGaps(&g, r)
	g.add(true, "answer_quality", "Answer quality. tacho keeps no text, so it cannot tell whether an answer was good.")
	return g
}

func (d *dataset) machineGaps(g *gaps, u *Utilization, on string) {
	if len(u.machine.samples) == 0 && u.ObservedS == 0 {
		efficiencyGaps(g, u, on)
		return
	}
	down := d.span.Duration().Seconds() - u.ObservedS - u.machine.calibrating.clip(toInterval(d.span)).seconds()
	g.add(down >= minDowntime, "downtime", "%s of the period%s, when tacho was not running. That is not counted as idle time.",
		unit.Duration(down), on)
	var unrated []string
	for _, use := range u.Models {
		if use.Source == "" || use.Source == SourceObserved {
			unrated = append(unrated, use.Model)
		} else if c := use.Calibration; use.Source == SourceCalibrated {
			g.add(c.Stale != "", "stale_calibration", "Today's capability of %s%s. Its calibration is stale: %s. Run `tacho calibrate` again.", use.Model, on, c.Stale)
		}
	}
	g.add(len(unrated) > 0, "calibration", "The capability of %s%s. Run `tacho calibrate`, or give --capability.", listOf(unrated), on)
	for _, use := range u.Models {
		if use.Source == SourceCalibrated && use.Calibration.peak.Noisy() {
			peak := &use.Calibration.peak
			g.add(true, "noisy_calibration", "A steady capability of %s%s. Its calibration is noisy: "+
				"the runs gave %s to %s. Run `tacho calibrate` again on a quiet machine.", use.Model, on,
				unit.Number(figure(peak.MinTotalTokS), ""), unit.Number(figure(peak.MaxTotalTokS), "tok/s"))
		}
	}
	switch missed := u.ObservedS - u.GPUObservedS; {
	case u.GPUs == 0:
		g.add(true, "gpu", "The GPU%s: its utilization, power and energy. That takes an NVIDIA driver on the machine of `tacho serve`, "+
			"or dcgm_url; with several upstreams, also the gpus setting.", on)
	case missed >= minDowntime && missed > u.ObservedS/50:
		g.add(true, "gpu", "A GPU%s for %s of the observed time. Its energy in that time is left out.", on, unit.Duration(missed))
	}
	g.add(u.GPUs > 0 && !u.GPUUtil.Known, "gpu", "The driver's utilization%s, which this GPU does not give.", on)
	g.add(u.GPUs > 0 && !u.AvgPowerW.Known, "gpu", "Power and energy%s, which a GPU does not give.", on)
	g.add(!u.ServerTokens.Known, "bypass", "Traffic that went around tacho%s. Only the server's /metrics would show it.", on)
}

// efficiencyGaps are those of an upstream that was only calibrated.
func efficiencyGaps(g *gaps, u *Utilization, on string) {
	var unpowered, unpriced []string
	for _, use := range u.Models {
		if c := use.Calibration; c != nil && !c.TokPerW.Known {
			unpowered = append(unpowered, use.Model)
		}
		if c := use.Calibration; c != nil && !c.TokPer1kUSD.Known {
			unpriced = append(unpriced, use.Model)
		}
	}
	g.add(len(unpowered) > 0, "efficiency", "tok/s per W of %s%s. That takes a calibration at concurrency 1, "+
		"with an NVIDIA driver or dcgm_url.", listOf(unpowered), on)
	g.add(len(unpriced) > 0, "efficiency", "tok/s per $1k of %s%s. That takes a calibration at concurrency 1, "+
		"and the launch_price setting.", listOf(unpriced), on)
}

func (d *dataset) countGaps(g *gaps, r *Report) {
	missing := func(unknown func(*sample) bool) int64 {
		return countIf(d.selected, func(s *sample) bool { return !s.is(failed|isEmbedding) && unknown(s) })
	}
	n := countIf(d.selected, having(estimatedTotal))
	g.add(n > 0, "estimated_counts", "Exact token counts of %s (%s of tokens): the server gave none, so they are estimates, marked ~.",
		unit.Of(n, "request"), unit.Percent(r.Totals.EstimatedShare))
	n = countIf(d.selected, having(estimatedThought))
	g.add(n > 0, "estimated_reasoning", "Exact reasoning tokens of %s: estimated from the text, and marked ~.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return !s.completion.known() })
	g.add(n > 0, "unknown_counts", "The output length of %s. They are left out of token figures.", unit.Of(n, "request"))
	n = countIf(d.selected, leftUnseen)
	g.add(n > 0, "abandoned_counts", "The output length of %s whose client left before the reply. "+
		"They are left out of token figures and utilization.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return s.completion.known() && !s.prompt.known() })
	g.add(n > 0, "unknown_prompts", "The prompt length of %s, which the server did not report; see the ask_usage setting.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return s.completion.known() && !s.reasoning.known() })
	g.add(n > 0, "unknown_reasoning", "The thinking of %s, which was hidden or unmarked.", unit.Of(n, "request"))
	n = countIf(d.selected, having(unreadable))
	g.add(n > 0, "unreadable", "Parts of %s that were past a measuring limit or unreadable; each record's \"unmeasured\" says which.",
		unit.Of(n, "request"))
}

// listOf names a few things, and counts the rest.
func listOf(names []string) string {
	const shown = 3
	var text string
	for i, name := range names[:min(len(names), shown)] {
		if name == "" {
			name = "an unnamed model"
		}
		switch {
		case i == 0:
			text = name
		case i == len(names)-1:
			text += " and " + name
		default:
			text += ", " + name
		}
	}
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}
