package report

import "tacho/report/unit"

func cutWhileThinking(_ *dataset, p *Preset) *Finding {
	n := countIf(p.samples, func(s *sample) bool { return s.is(cut) && s.is(noAnswer) && s.reasoning != 0 })
	if n < minCases || p.Deliberate {
		return nil
	}
	advice := "Give it more room, limit its thinking budget, or turn thinking off."
	if p.Advice == Runaways {
		advice = "Limit its thinking budget, or turn thinking off."
	}
	return finding(High, n, evidence{"replies": exactly(n), "answers": exactly(p.Answers)},
		"%s of %s were cut while still thinking, so they held no answer at all. %s", unit.Count(n), unit.Of(p.Answers, "reply"), advice)
}
