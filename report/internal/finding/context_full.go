package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func contextFull(p *summary.Preset) *Finding {
	cut := p.Claim(record.ShowContext)
	if cut.N < summary.MinCases {
		return nil
	}
	window := "the context window"
	if p.Lengths.Window.Known {
		window += " of " + unit.Tokens(p.Lengths.Window) + " tokens"
	}
	answers := p.Answers()
	e := Evidence{"replies": figure.Exactly(cut.N), "answers": figure.Exactly(answers)}
	return Finding{Severity: High, Evidence: e, Requests: cut}.saying(
		"%s of %s were cut because prompt and answer filled %s. "+
			"Shorten the prompts or %s; max_tokens is not the limit.",
		unit.Count(cut.N), unit.Of(answers, "answer"), window, enlargeWindow(runtimeOf(p)))
}
