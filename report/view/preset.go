package view

import (
	"cmp"
	"fmt"

	"tacho/report"
	"tacho/report/unit"
)

// Preset is one preset in full.
func Preset(r *report.Report, p *report.Preset) []Section {
	verdict := Section{Class: "verdict"}
	verdict.facts([]Fact{
		{
			Label:    "Answers cut",
			Value:    unit.Percent(p.CappedRate),
			Detail:   cutDetail(&p.CutRate),
			Requests: requestsWith("preset", p.ID, "show", "cut"),
		},
		{
			Label:  "Cap",
			Value:  capText(&p.Settings),
			Detail: join("; ", "p99 length "+atLeast(p, p.LongTokens), when(p.Headroom.Known, "headroom "+headroom(p))),
		},
		{Label: "Suggested cap", Value: suggested(p), Detail: advice(p)},
		{
			Label:    "Requests",
			Value:    unit.Count(p.Requests),
			Requests: requestsWith("preset", p.ID),
			Detail:   "from " + cmp.Or(p.Client, "an unnamed client") + " to " + cmp.Or(p.Model, "an unknown model"),
		},
		{
			Label:    "Latency",
			Value:    unit.Millis(p.Latency.P50),
			Requests: requestsWith("preset", p.ID, "sort", "latency_ms"),
			Detail:   fmt.Sprintf("median of %s; p95 %s", unit.Count(p.Latency.N), unit.Millis(p.Latency.P95)),
		},
		{
			Label:  "Length",
			Value:  unit.About(p.Estimated, unit.Tokens(p.MedianTokens)),
			Detail: "median tokens, thinking included",
		},
	})
	lengths := Section{Title: "Lengths", Class: "charts"}
	lengths.chart(histogram(p))
	lengths.chart(scatter(p))
	changed := Section{Title: "Change of settings"}
	t := changesTable()
	t.addChange(p)
	changed.table(t, 1)
	thought := thinking(r.ThinkingOf(p))
	thought.Title = "Thinking, in all of " + p.Name
	return []Section{presetAnswer(p), successor(r, p), verdict, Findings(r, p.ID), lengths, changed, thought}
}

func successor(r *report.Report, p *report.Preset) Section {
	s := Section{Title: "Replaced by"}
	if next := r.Preset(p.ReplacedBy); next != nil {
		t := presetsTable()
		t.addPreset(next)
		s.table(t, 1)
	}
	return s
}

func advice(p *report.Preset) string {
	switch {
	case p.Advice == report.Runaways:
		return "a raise did not lower the capped rate, so another will not"
	case p.SuggestedServerCap.Known:
		return "none safely fits beside its prompts; set a default of " + unit.Tokens(p.SuggestedServerCap) +
			" on the server"
	case p.Advice == report.ServerDefault:
		return "none safely fits beside its prompts; let the window be the limit"
	case p.Advice == report.WindowLimited:
		return "what fits the window, with a margin for longer prompts"
	case p.Advice == report.CapOverflows:
		return "the cap leaves prompts so little of the window that they are rejected"
	case p.Advice == report.CapPastWindow:
		return "the cap is more than the window has left beside its prompts"
	case p.Advice == report.TooFewAnswers:
		return fmt.Sprint("too few answers to tell; it takes ", report.MinAnswers)
	case p.SuggestedMaxTokens.Known:
		return "four times the p99 length, rounded up" +
			when(p.Advice == report.WindowUnknown, ", if the context window has room")
	case p.Replaced:
		return "these settings are no longer in use"
	}
	return "no raise is called for"
}

func scatter(p *report.Preset) Chart {
	c := Chart{
		Title:  "Output against input",
		Unit:   "tokens",
		XLabel: "prompt tokens",
		Series: []Series{{Name: "Whole", Style: cloud}, {Name: "Cut", Style: dots}},
	}
	for _, a := range p.Scatter() {
		c.X = append(c.X, float64(a.Prompt))
		for i := range c.Series {
			point := report.Figure{V: float64(a.Completion), Known: a.Cut == (i == 1)}
			c.Series[i].Values = append(c.Series[i].Values, point)
		}
	}
	return c
}

// presetAnswer says how one preset's answers fit its cap.
func presetAnswer(p *report.Preset) Section {
	fit := fmt.Sprintf("%s of its %s were cut", unit.Count(p.Capped), unit.Of(p.Answers, "answer"))
	switch {
	case p.Answers == 0:
		return Answer("None of its requests got a whole or a cut answer.")
	case p.Capped == 0:
		fit = "None of its answers was cut"
	}
	if p.SuggestedMaxTokens.Known && !p.Replaced {
		return Answer(fit + "; the suggested cap is " + suggested(p) + ".")
	}
	return Answer(fit + "; " + advice(p) + ".")
}
