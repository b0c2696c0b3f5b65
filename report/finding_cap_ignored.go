package report

import "tacho/report/unit"

func capWasIgnored(_ *dataset, p *Preset) *Finding {
	over := where(p.samples, having(capIgnored))
	n := int64(len(over))
	if n < minCases {
		return nil
	}
	longest := seriesOf(over, completionOf).tokens(100)
	return finding(Medium, n, evidence{"replies": exactly(n), "longest_tokens": exactly(longest.V)},
		"the server ignored the cap on %s, which ran to as many as %s tokens. Send the cap as max_tokens; Ollama ignores max_completion_tokens.",
		unit.Of(n, "reply"), unit.Tokens(longest))
}
