package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func promptTrimmed(p *summary.Preset) *Finding {
	window := p.Lengths.Window
	trimmed := p.Claim(record.ShowTrimmed, func(q *record.Query) {
		if onOllama(p) && len(p.Settings.Requests.Without(record.TrimKnown)) > 0 {
			q.Window = window.V
		}
	})
	if trimmed.N < summary.MinCases {
		return nil
	}
	window = trimmed.Set.Window().Or(window)
	e := Evidence{"prompts": figure.Exactly(trimmed.N), "context_window": figure.Exactly(window.V)}
	return Finding{Severity: High, Evidence: e, Requests: trimmed}.saying(
		"%s were cut to fit the window of %s tokens: Ollama drops the excess without a word. "+
			"Raise num_ctx or OLLAMA_CONTEXT_LENGTH, or send less.",
		unit.Of(trimmed.N, "prompt"), unit.Tokens(window))
}

// onOllama goes by the preset's own requests first, as one upstream may front several servers.
func onOllama(p *summary.Preset) bool {
	recorded := p.Settings.Requests.Where(func(k *record.Kind) bool { return k.Runtime == record.Ollama })
	runtime, _ := p.Machine().Setup.Value(p.Target, record.TraitRuntime)
	return len(recorded) > 0 || runtime == string(record.Ollama)
}
