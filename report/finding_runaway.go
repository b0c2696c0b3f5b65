package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

// runawayFactor is how many times the median length a runaway has.
const runawayFactor = 10

func runaway(_ *dataset, p *Preset) *Finding {
	const advice = "Look for loops in the prompt or the sampling settings"
	if p.Deliberate {
		return nil
	}
	if p.Advice == Runaways {
		n := p.ByCause[record.ByRequestCap]
		return finding(High, n, evidence{"replies": exactly(n), "capped_rate": p.CappedRate, "capped_rate_before": p.Before.CappedRate},
			"max_tokens went from %s to %s, and the capped rate did not fall (%s of %s, now %s of %s), so these are runaways. %s; a higher cap will not help.",
			unit.Tokens(p.Before.MaxTokens), unit.Tokens(p.MaxTokens), unit.Percent(p.Before.CappedRate), unit.Count(p.Before.Answers),
			unit.Percent(p.CappedRate), unit.Count(p.Answers), advice)
	}
	n := countIf(p.samples, func(s *sample) bool {
		return s.is(cut) && !s.is(isMulti) && p.MedianTokens.V > 0 && int64(s.completion) >= runawayFactor*p.MedianTokens.V
	})
	if n < minCases {
		return nil
	}
	return finding(Medium, n, evidence{"replies": exactly(n), "median_tokens": exactly(p.MedianTokens.V)},
		"%s ran to over ten times the median of %s tokens, and were cut. %s before giving them more room.",
		unit.Of(n, "reply"), unit.Tokens(p.MedianTokens), advice)
}
