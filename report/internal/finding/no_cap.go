package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func noCap(p *summary.Preset) *Finding {
	uncapped := p.Claim(record.ShowUncapped)
	if uncapped.N < summary.MinAnswers {
		return nil
	}
	l := &p.Lengths
	minutes := figure.Round(l.WorstCaseMinutes)
	worst := "until the context window is full"
	if l.WorstCaseTokens.Known {
		worst = "for " + unit.Tokens(l.WorstCaseTokens) + " tokens"
	}
	if minutes.V >= 1 {
		worst += ", about " + unit.Number(minutes, "minutes")
	}
	severity := Medium
	advice := "Set a default cap on the server"
	switch {
	case l.Suggested.Known:
		advice = "Set max_tokens to " + suggestion(l)
	case l.ServerCap.Known:
		advice = "No cap safely fits beside its prompts, so " + setServerCap(runtimeOf(p), l.ServerCap.V) +
			". tacho cannot see that setting: [[ignore]] this once it is made"
	case l.Advice == summary.ServerDefault:
		// Other findings advise dropping the cap in just this case.
		severity = Low
		advice = "The window is too small for a safe cap, so leave it without"
	}
	e := Evidence{
		"answers":            figure.Exactly(uncapped.N),
		"worst_case_tokens":  figure.Count(l.WorstCaseTokens),
		"worst_case_minutes": minutes,
	}
	return Finding{Severity: severity, Evidence: e, Requests: uncapped}.saying(
		"%s had no cap, so one runaway could hold a slot %s. %s.", unit.Of(uncapped.N, "answer"), worst, advice)
}
