package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

func contextFull(_ *dataset, p *Preset) *Finding {
	n := p.ByCause[record.ByContext]
	if n < minCases {
		return nil
	}
	window := "the context window"
	if p.ContextWindow.Known {
		window += " of " + unit.Tokens(p.ContextWindow) + " tokens"
	}
	return finding(High, n, evidence{"replies": exactly(n), "answers": exactly(p.Answers)},
		"%s of %s were cut because prompt and answer filled %s. Shorten the prompts or enlarge the window; max_tokens is not the limit.",
		unit.Count(n), unit.Of(p.Answers, "answer"), window)
}
