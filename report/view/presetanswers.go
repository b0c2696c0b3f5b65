package view

import (
	"fmt"

	"tacho/report"
	"tacho/report/unit"
)

// PresetsAnswer says whether the caps in use fit their answers.
func PresetsAnswer(r *report.Report) Section {
	var inUse, cutting int64
	var worst *report.Preset
	for i := range r.Presets {
		p := &r.Presets[i]
		if p.Deliberate || p.Replaced || p.Answers == 0 {
			continue
		}
		inUse++
		if p.Capped == 0 {
			continue
		}
		cutting++
		if worst == nil || p.Capped > worst.Capped {
			worst = p
		}
	}
	switch {
	case inUse == 0:
		return Answer("No preset in use has answers to set against its cap.")
	case worst == nil:
		return Answer(fmt.Sprintf("No answer was cut in the %s in use.", unit.Of(inUse, "preset")))
	}
	return Answer(fmt.Sprintf("Answers were cut in %s of %s in use, most in %s: %s of %s.",
		unit.Count(cutting), unit.Of(inUse, "preset"), worst.Label,
		unit.Count(worst.Capped), unit.Count(worst.Answers)))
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

// LatencyAnswer says how long answers took.
func LatencyAnswer(r *report.Report) Section {
	l := &r.Latency
	if l.Total.N == 0 {
		return Answer("No request that succeeded has a known latency.")
	}
	return Answer(fmt.Sprintf("Half of the answers took %s or less, and 95%% took %s or less%s.",
		unit.Millis(l.Total.P50), unit.Millis(l.Total.P95),
		when(l.FirstToken.P50.Known, "; the median wait for the first token was "+unit.Millis(l.FirstToken.P50))))
}

// ThinkingByPreset says how much was thought, in a sentence and then for all and for up to limit presets.
func ThinkingByPreset(r *report.Report, limit int) []Section {
	on, off := r.Thinking.On, r.Thinking.Off
	if on.Answers == 0 {
		return []Section{Answer("No answer in this period was seen to think.")}
	}
	sentence := fmt.Sprintf("%s thought first, and took a median of %s%s.",
		unit.Of(on.Answers, "answer"), unit.Millis(on.LatencyMS),
		when(off.Answers > 0, "; those that did not took "+unit.Millis(off.LatencyMS)))
	t := &Table{
		Names: 1,
		Head:  []string{"Medians", "Answers that thought", "Latency", "Tokens", "Thought tokens", "Cut"},
	}
	listed := map[string]bool{}
	for i := range r.Presets[:min(len(r.Presets), limit)] {
		p := &r.Presets[i]
		// Presets that differ only in their settings share these figures.
		family := join("\x00", p.Name, p.Model, p.Upstream)
		own := r.ThinkingOf(p)
		if own.On.Answers == 0 || listed[family] || p.Test {
			continue
		}
		listed[family] = true
		row := t.row(p.Label, unit.Count(own.On.Answers), unit.Millis(own.On.LatencyMS),
			unit.Number(own.On.CompletionTokens, ""),
			unit.About(own.Estimated, unit.Number(own.On.ReasoningTokens, "")), unit.Percent(own.On.CappedRate))
		row[0].Preset = p.ID
	}
	each := Section{Title: "By preset, whatever its settings"}
	each.table(t, limit)
	each.text(when(len(r.Presets) > limit, fmt.Sprintf("This covers %d presets; filter to see the others.", limit)))
	return []Section{Answer(sentence), Thinking(r), each}
}
