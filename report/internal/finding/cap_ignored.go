package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func capIgnored(p *summary.Preset) *Finding {
	over := p.Claim(record.ShowPastCap)
	if over.N < summary.MinCases {
		return nil
	}
	longest := over.Set.Lengths().Tokens(100)
	e := Evidence{"replies": figure.Exactly(over.N), "longest_tokens": figure.Exactly(longest.V)}
	return Finding{Severity: Medium, Evidence: e, Requests: over}.saying(
		"the server ignored the cap on %s, which ran to as many as %s tokens. "+
			"Send the cap as max_tokens; Ollama ignores max_completion_tokens.",
		unit.Of(over.N, "reply"), unit.Tokens(longest))
}
