package view

import (
	"fmt"

	"tacho/report"
	"tacho/report/unit"
)

// Thinking sets the answers that thought beside those that did not.
func Thinking(r *report.Report) Section { return thinking(&r.Thinking) }

func thinking(t *report.Thinking) Section {
	s := Section{Title: "Thinking"}
	if t.On.Answers == 0 {
		return s
	}
	table := &Table{
		Names: 1,
		Head:  []string{"Medians", "Answers", "Latency", "Tokens", "Thought tokens", "Thought characters", "Cut"},
	}
	add := func(name string, side report.ThinkingSide, estimated bool) {
		if side.Answers > 0 {
			table.row(
				name,
				unit.Count(side.Answers),
				unit.Millis(side.LatencyMS),
				unit.Number(side.CompletionTokens, ""),
				unit.About(estimated, unit.Number(side.ReasoningTokens, "")),
				unit.Number(side.ReasoningChars, ""),
				unit.Percent(side.CappedRate))
		}
	}
	add("Thought", t.On, t.Estimated)
	add("Did not think", t.Off, false)
	s.table(table, maxRows)
	s.text(when(t.EnergyShare.Known, "Thinking took ~"+unit.Percent(t.EnergyShare)+" of the GPUs' energy."))
	s.text(when(t.Off.Answers > 0, "These are different requests, not an experiment."))
	return s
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
