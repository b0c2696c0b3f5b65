package report

import "tacho/report/unit"

func noCap(_ *dataset, p *Preset) *Finding {
	n := countIf(p.samples, func(s *sample) bool { return s.is(isUncapped) && s.is(finished) })
	if n < minAnswers {
		return nil
	}
	worst, advice := "until the context window is full", "Set a default cap on the server"
	e := evidence{"answers": exactly(n), "worst_case_tokens": {}, "worst_case_minutes": p.WorstCaseMinutes}
	if p.WorstCaseTokens.Known {
		worst, e["worst_case_tokens"] = "for "+unit.Tokens(p.WorstCaseTokens)+" tokens", exactly(p.WorstCaseTokens.V)
	}
	if p.WorstCaseMinutes.Known {
		worst += ", about " + unit.Number(p.WorstCaseMinutes, "minutes")
	}
	if p.SuggestedMaxTokens.Known {
		advice = "Set max_tokens to " + p.suggestion()
	}
	return finding(Medium, n, e, "%s had no cap, so one runaway could hold a slot %s. %s.", unit.Of(n, "answer"), worst, advice)
}
