package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// runawayFactor is how many times the median length a runaway has.
const runawayFactor = 10

const runawayAdvice = "Look for loops in the prompt or the sampling settings"

func runaway(p *summary.Preset) *Finding {
	median := p.Lengths.Median
	switch {
	case p.Deliberate:
		return nil
	case p.Lengths.Advice == summary.Runaways:
		return raiseDidNotHelp(p)
	case median.V == 0:
		return nil
	}
	long := p.Claim(record.ShowCutAlone, func(q *record.Query) { q.MinTokens = runawayFactor * median.V })
	if long.N < summary.MinCases {
		return nil
	}
	e := Evidence{"replies": figure.Exactly(long.N), "median_tokens": figure.Exactly(median.V)}
	return Finding{Severity: Medium, Evidence: e, Requests: long}.saying(
		"%s ran to over ten times the median of %s tokens, and were cut. %s before giving them more room.",
		unit.Of(long.N, "reply"), unit.Tokens(median), runawayAdvice)
}

func raiseDidNotHelp(p *summary.Preset) *Finding {
	cut := p.Claim(record.ShowCutByCap)
	before := p.Before.Requests.Cuts()
	e := Evidence{
		"replies":            figure.Exactly(cut.N),
		"capped_rate":        figure.Share(p.Cuts.Rate()),
		"capped_rate_before": figure.Share(before.Rate()),
	}
	return Finding{Severity: High, Evidence: e, Requests: cut}.saying(
		"max_tokens went from %s to %s, and the capped rate did not fall (%s of %s, now %s of %s), "+
			"so these are runaways. %s; a higher cap will not help.",
		unit.Tokens(p.Before.MaxTokens()), unit.Tokens(p.Settings.MaxTokens()),
		unit.Percent(e["capped_rate_before"]), unit.Count(before.Answers),
		unit.Percent(e["capped_rate"]), unit.Count(p.Cuts.Answers), runawayAdvice)
}
