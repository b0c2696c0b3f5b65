package report

import (
	"fmt"

	"tacho/report/unit"
	"tacho/store/record"
)

func capTooTight(_ *dataset, p *Preset) *Finding {
	if p.Deliberate || p.Advice == Runaways {
		return nil
	}
	hits := p.ByCause[record.ByRequestCap]
	low, _ := wilson(hits, p.Answers)
	e := evidence{"answers": exactly(p.Answers), "cut_by_cap": exactly(hits), "rate": share(hits, p.Answers), "headroom": p.Headroom}
	limit := "their max_tokens"
	if p.MaxTokens.Known {
		limit = fmt.Sprintf("max_tokens=%d", p.MaxTokens.V)
	}
	switch {
	case p.Answers >= minAnswers && hits >= minCases && low > 0.005:
		return finding(High, hits, e, "%s of %s were cut at %s. %s", unit.Percent(e["rate"]), unit.Of(p.Answers, "answer"), limit, p.raiseAdvice())
	case p.Answers >= 100 && p.Headroom.Known && p.headroom < 0.5 && countIf(p.samples, having(capIgnored)) < minCases:
		return finding(Medium, hits, e, "the longest of %s reach %s tokens, which leaves only %s of %s spare. %s", unit.Of(p.Answers, "answer"),
			unit.About(p.Estimated, unit.Tokens(p.LongTokens)), unit.Percent(p.Headroom), limit, p.raiseAdvice())
	}
	return nil
}

func (p *Preset) raiseAdvice() string {
	const harmless = "answers that finish today will be no slower"
	switch {
	case p.Advice == ServerDefault:
		return "No larger cap safely fits beside its longest prompt; drop it and set a default on the server, or enlarge the context window."
	case !p.SuggestedMaxTokens.Known:
		return "Raise it; " + harmless + "."
	case p.Advice == WindowLimited:
		return fmt.Sprintf("Raise it to %s, all that fits beside its longest prompt; %s.", unit.Tokens(p.SuggestedMaxTokens), harmless)
	}
	return fmt.Sprintf("Raise it to %s; %s.", p.suggestion(), harmless)
}

// suggestion words the suggested cap with its caveats.
func (p *Preset) suggestion() string {
	text := unit.About(p.Estimated, unit.Tokens(p.SuggestedMaxTokens))
	if p.LowerBound && p.Advice != WindowLimited {
		text = "at least " + text
	}
	if p.Advice == WindowUnknown {
		text += ", if the context window has room"
	}
	return text
}
