package finding

import (
	"fmt"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func capTooTight(p *summary.Preset) *Finding {
	l := &p.Lengths
	if p.Deliberate || l.Advice == summary.Runaways {
		return nil
	}
	answers := p.Answers()
	cut := p.Claim(record.ShowCutByCap)
	e := Evidence{
		"answers":    figure.Exactly(answers),
		"cut_by_cap": figure.Exactly(cut.N),
		"rate":       share(cut.N, answers),
		"headroom":   figure.Share(l.Headroom),
	}
	limit := "their max_tokens"
	if tokens := p.Settings.MaxTokens(); tokens.Known {
		limit = fmt.Sprintf("max_tokens=%d", tokens.V)
	}
	low, _ := summary.Wilson(cut.N, answers)
	if answers >= summary.MinAnswers && cut.N >= summary.MinCases && low.V > 0.005 {
		return Finding{Severity: High, Evidence: e, Requests: cut}.saying("%s of %s were cut at %s. %s",
			unit.Percent(e["rate"]), unit.Of(answers, "answer"), limit, raiseAdvice(p))
	}
	nearlyCut := answers >= 100 && l.Headroom.Known && l.Headroom.V < 0.5
	if !nearlyCut || p.Claim(record.ShowPastCap).N >= summary.MinCases {
		return nil
	}
	return Finding{Severity: Medium, Evidence: e, Requests: p.Claim(record.ShowAnswers)}.saying(
		"the longest of %s reach %s tokens, which leaves only %s of %s spare. %s", unit.Of(answers, "answer"),
		unit.About(l.Estimated, unit.Tokens(l.Long)), unit.Percent(e["headroom"]), limit, raiseAdvice(p))
}

func raiseAdvice(p *summary.Preset) string {
	const harmless = "answers that finish today will be no slower"
	const noRoom = "No larger cap safely fits beside its prompts, so "
	l := &p.Lengths
	runtime := runtimeOf(p)
	switch {
	case l.ServerCap.Known:
		return noRoom + dropCap(runtime) + " and " + setServerCap(runtime, l.ServerCap.V) + "."
	case l.Advice == summary.ServerDefault || l.Advice == summary.CapOverflows || l.Advice == summary.CapPastWindow:
		return noRoom + dropCap(runtime) + ", or " + enlargeWindow(runtime) + "."
	case !l.Suggested.Known:
		return "Raise it; " + harmless + "."
	case l.Advice == summary.WindowLimited:
		return fmt.Sprintf("Raise it to %s, which leaves %s tokens of the window for prompts; %s.",
			unit.Tokens(l.Suggested), unit.Count(l.Window.V-l.Suggested.V), harmless)
	}
	return fmt.Sprintf("Raise it to %s; %s.", suggestion(l), harmless)
}

// suggestion words the suggested cap with its caveats.
func suggestion(l *summary.Lengths) string {
	text := unit.About(l.Estimated, unit.Tokens(l.Suggested))
	if l.LowerBound && l.Advice != summary.WindowLimited {
		text = "at least " + text
	}
	if l.Advice == summary.WindowUnknown {
		text += ", if the context window has room"
	}
	return text
}
