package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

func promptTrimmed(d *dataset, p *Preset) *Finding {
	runtime, _ := d.machine(p.Upstream).setup.value(p.Model, record.TraitRuntime)
	trimmed := where(p.samples, func(s *sample) bool {
		asked := record.Request{
			Runtime:       record.Ollama,
			PromptTokens:  s.prompt.opt(),
			ContextWindow: s.window.opt().Or(p.ContextWindow),
		}
		return (s.is(isOllama) || runtime == string(record.Ollama)) && asked.PromptTrimmed()
	})
	n := int64(len(trimmed))
	if n < minCases {
		return nil
	}
	// Other requests of the preset may have asked for another window.
	window := trimmed[n-1].window.opt().Or(p.ContextWindow)
	return finding(High, n, evidence{"prompts": exactly(n), "context_window": exactly(window.V)},
		"%s were cut to fit the window of %s tokens: Ollama drops the excess without a word. "+
			"Raise num_ctx or OLLAMA_CONTEXT_LENGTH, or send less.",
		unit.Of(n, "prompt"), unit.Tokens(window))
}
