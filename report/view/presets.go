package view

import (
	"cmp"
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Presets is the table of up to limit presets, and of those whose settings changed.
func Presets(r *report.Report, limit int) Section {
	s := Section{Title: "Presets"}
	t := presetsTable()
	changed := changesTable()
	for i := range r.Presets {
		p := &r.Presets[i]
		if p.Deliberate {
			continue
		}
		t.addPreset(p)
		changed.addChange(p)
	}
	s.table(t, limit)
	if d := r.Capped.Deliberate; d.Answers > 0 {
		s.text(fmt.Sprintf("Left out: %s with a cap of %d or less (%s cut). "+
			"Such caps are deliberate, as for probes and classifiers.",
			unit.Of(d.Answers, "answer"), record.DeliberateCap, unit.Count(d.Capped)))
	}
	s.table(changed, limit)
	return s
}

func presetsTable() *Table {
	return &Table{
		Names: 1,
		Head:  []string{"Preset", "Cap", "Answers", "Cut", "95% interval", "p99 length", "Headroom", "Suggested"},
	}
}

func (t *Table) addPreset(p *report.Preset) {
	row := t.row(
		p.Label,
		capText(&p.Settings),
		unit.Count(p.Answers),
		unit.Percent(p.CappedRate),
		interval(&p.CutRate),
		atLeast(p, p.LongTokens),
		headroom(p),
		suggested(p))
	row[0].Preset = p.ID
	row[2].Requests = requestsWith("preset", p.ID)
	if p.Capped > 0 {
		row[3].Requests = requestsWith("preset", p.ID, "show", "cut")
	}
	if p.LongTokens.Known && p.MaxTokens.V > 0 {
		row[5].Fill = fmt.Sprint(min(100*p.LongTokens.V/p.MaxTokens.V, 100), "%")
	}
}

func changesTable() *Table {
	return &Table{Names: 1, Head: []string{"Before → after", "Cap", "Thinking", "Answers", "Cut", "Median latency"}}
}

func (t *Table) addChange(p *report.Preset) {
	if p.Before == nil {
		return
	}
	both := func(text func(*report.Settings) string) string {
		if before, after := text(p.Before), text(&p.Settings); before != after {
			return before + " → " + after
		}
		return text(&p.Settings)
	}
	row := t.row(p.Name,
		both(capText),
		both(func(s *report.Settings) string { return cmp.Or(s.Thinking, "unset") }),
		unit.Count(p.Before.Answers)+" → "+unit.Count(p.Answers),
		both(func(s *report.Settings) string { return unit.Percent(s.CappedRate) }),
		both(func(s *report.Settings) string { return unit.Millis(s.Latency.P50) }))
	row[0].Preset = p.ID
}

// Breaker shows on the user's own traffic what does not decide an answer's length.
func Breaker(r *report.Report, limit int) Section {
	s := Section{Title: "A cap is a breaker, not a budget"}
	byCap := &Table{Names: 1, Head: []string{"Uncut answers of", "Cap", "Answers", "Median latency", "Median tokens"}}
	var skewed bool
	for _, c := range r.LatencyByCap {
		skewed = skewed || 10*c.Cut > c.Answers
		byCap.row(
			c.Name+r.On(c.Upstream),
			cmp.Or(when(!c.MaxTokens.Known, "none"), unit.Tokens(c.MaxTokens)),
			unit.Count(c.Answers),
			unit.Millis(c.LatencyMS),
			unit.Count(c.MedianTokens))
	}
	s.table(byCap, 2*limit)
	s.text(when(skewed, "A cap that cut many answers looks quicker here, as only its short ones are left."))
	byInput := &Table{
		Names: 1,
		Head: []string{
			"Median tokens in → out", "Shortest prompts", "Second quarter", "Third quarter", "Longest prompts",
		},
	}
	for i := range r.Presets {
		p := &r.Presets[i]
		if p.Deliberate {
			continue
		}
		// Prompts of one length say nothing about the effect of length.
		if len(p.ByInput) > 0 && p.ByInput[len(p.ByInput)-1].PromptTokens >= 2*p.ByInput[0].PromptTokens {
			cells := []string{p.Label}
			for _, b := range p.ByInput {
				cells = append(cells,
					unit.Count(b.PromptTokens)+" → "+unit.About(p.Estimated, unit.Count(b.CompletionTokens)))
			}
			row := byInput.row(cells...)
			row[0].Preset = p.ID
		}
	}
	s.table(byInput, limit)
	s.text(when(len(s.Blocks) > 0, "A model does not see its cap, so a lower one saves time only by cutting answers."))
	return s
}

// Lengths draws up to limit presets, those that cut the most answers first.
func Lengths(r *report.Report, limit int) Section {
	s := Section{Class: "charts"}
	for i := 0; i < len(r.Presets) && len(s.Blocks) < limit; i++ {
		if p := &r.Presets[i]; !p.Deliberate && p.Answers > 0 {
			c := histogram(p)
			c.Title += " of " + p.Label
			s.chart(c)
		}
	}
	return s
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

// suggested is no lower bound where the window sets the limit: more would not be safe.
func suggested(p *report.Preset) string {
	switch {
	case p.Advice == report.ServerDefault:
		return "no room"
	case p.Advice == report.CapOverflows && !p.SuggestedMaxTokens.Known:
		return "no cap"
	case p.Advice == report.WindowLimited, p.Advice == report.CapOverflows:
		return unit.Tokens(p.SuggestedMaxTokens)
	}
	return atLeast(p, p.SuggestedMaxTokens)
}

func headroom(p *report.Preset) string {
	switch p.Advice {
	case report.CapOverflows:
		return "cap overflows"
	case report.CapPastWindow:
		return "past window"
	}
	return when(p.LowerBound && p.Headroom.V > 0, "≤") + unit.About(p.Estimated, unit.Percent(p.Headroom))
}

// PresetsAnswer says whether the caps in use fit their answers.
func PresetsAnswer(r *report.Report) Section {
	var inUse int64
	var cutting []report.Preset
	for _, p := range r.Presets {
		if p.Deliberate || p.Replaced || p.Answers == 0 {
			continue
		}
		inUse++
		if p.Capped > 0 {
			cutting = append(cutting, p)
		}
	}
	switch {
	case inUse == 0:
		return Answer("No preset in use has answers to set against its cap.")
	case len(cutting) == 0:
		return Answer(fmt.Sprintf("No answer was cut in the %s in use.", unit.Of(inUse, "preset")))
	}
	worst := slices.MaxFunc(cutting, func(a, b report.Preset) int { return cmp.Compare(a.Capped, b.Capped) })
	tied := tie(worst, cutting, func(p report.Preset) int64 { return p.Capped })
	return Answer(fmt.Sprintf("Answers were cut in %s of %s in use, most in %s: %s of %s%s.",
		unit.Count(int64(len(cutting))), unit.Of(inUse, "preset"), worst.Label,
		unit.Count(worst.Capped), unit.Count(worst.Answers), tied))
}
