package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func cutWhileThinking(p *summary.Preset) *Finding {
	cut := p.Claim(record.ShowCutWhileThinking)
	if cut.N < summary.MinCases || p.Deliberate {
		return nil
	}
	advice := "Give it more room, limit its thinking budget, or turn thinking off."
	switch p.Lengths.Advice {
	case summary.Runaways, summary.ServerDefault, summary.CapOverflows, summary.CapPastWindow:
		advice = "Limit its thinking budget, or turn thinking off."
	default:
	}
	answers := p.Answers()
	e := Evidence{"replies": figure.Exactly(cut.N), "answers": figure.Exactly(answers)}
	return Finding{Severity: High, Evidence: e, Requests: cut}.saying(
		"%s of %s were cut while still thinking, so they held no answer at all. %s",
		unit.Count(cut.N), unit.Of(answers, "reply"), advice)
}
