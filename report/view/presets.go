package view

import (
	"fmt"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Presets is the table of up to limit presets.
func Presets(r *report.Report, limit int) Section {
	s := Section{Title: "Presets"}
	t := &Table{Names: 1, Head: []string{"Preset", "Cap", "Answers", "Cut", "95% interval", "p99 length", "Headroom", "Suggested"}}
	label := presetLabels(r)
	for i := range r.Presets {
		p := &r.Presets[i]
		if p.Deliberate {
			continue
		}
		row := t.row(label(p), capText(&p.Settings), unit.Count(p.Answers), unit.Percent(p.CappedRate), interval(&p.CutRate),
			atLeast(p, p.LongTokens), headroom(p), atLeast(p, p.SuggestedMaxTokens))
		row[0].Preset, row[2].Requests = p.ID, filter("preset", p.ID)
		if p.Capped > 0 {
			row[3].Requests = filter("preset", p.ID, "show", "cut")
		}
	}
	s.table(t, limit)
	if d := r.Capped.Deliberate; d.Answers > 0 {
		s.text(fmt.Sprintf("Left out: %s with a cap of %d or less (%s cut). Such caps are deliberate, as for probes and classifiers.",
			unit.Of(d.Answers, "answer"), report.DeliberateCap, unit.Count(d.Capped)))
	}
	return s
}

// presetLabels returns a function that names a preset by as much as is needed
// to tell it from the others.
func presetLabels(r *report.Report) func(*report.Preset) string {
	models := map[string]string{}
	several := map[string]bool{}
	for i := range r.Presets {
		p := &r.Presets[i]
		if model, ok := models[p.Name]; ok && model != p.Model {
			several[p.Name] = true
		}
		models[p.Name] = p.Model
	}
	return func(p *report.Preset) string {
		notes := join(", ", when(several[p.Name], p.Model), when(len(r.Utilization) > 1, "on "+p.Upstream),
			when(p.Thinking != "", "thinking "+p.Thinking), when(p.Test, "test"), when(p.Replaced, "replaced"))
		return p.Name + when(notes != "", " ("+notes+")")
	}
}

func capText(s *report.Settings) string {
	if s.MaxTokens.Known {
		return unit.Tokens(s.MaxTokens)
	}
	return string(s.CapState)
}

func atLeast(p *report.Preset, tokens record.Opt[int64]) string {
	return when(p.LowerBound && tokens.Known, "≥") + unit.About(p.Estimated, unit.Tokens(tokens))
}

func headroom(p *report.Preset) string {
	return when(p.LowerBound && p.Headroom.V > 0, "≤") + unit.About(p.Estimated, unit.Percent(p.Headroom))
}
