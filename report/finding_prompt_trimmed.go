package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

func promptTrimmed(d *dataset, p *Preset) *Finding {
	runtime, _ := d.machine(p.Upstream).setup.value(p.Model, record.TraitRuntime)
	n := countIf(p.samples, func(s *sample) bool {
		window := s.window.opt().Or(p.ContextWindow)
		// Some releases keep one token of the window free.
		return (s.is(isOllama) || runtime == string(record.Ollama)) && window.V > 1 && int64(s.prompt) >= window.V-1
	})
	if n < minCases {
		return nil
	}
	return finding(High, n, evidence{"prompts": exactly(n), "context_window": exactly(p.ContextWindow.V)},
		"%s filled the whole window of %s tokens, and Ollama drops the excess without a word. Raise num_ctx or OLLAMA_CONTEXT_LENGTH, or send less.",
		unit.Of(n, "prompt"), unit.Tokens(p.ContextWindow))
}
