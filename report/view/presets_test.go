package view

import (
	"testing"

	"tacho/report"
)

func TestPresetsSingleOutNoneInATie(t *testing.T) {
	preset := func(label string, cut int64) report.Preset {
		p := report.Preset{Label: label}
		p.Answers = 60
		p.Capped = cut
		return p
	}
	earlier := preset("earlier", 10)
	earlier.Replaced = true
	presets := []report.Preset{preset("chat", 10), preset("evals", 10), preset("tags", 3), earlier}
	answer := PresetsAnswer(&report.Report{Presets: presets})
	says(t, answer.Blocks[0].Text, "in 3 of 3 presets in use, most in chat: 10 of 60 (tied with 1 other).")
}
