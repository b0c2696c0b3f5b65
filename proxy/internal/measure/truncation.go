package measure

import "tacho/store/record"

const (
	// capSlack is how far from the cap a reply cut by it may end. SGLang lowers
	// a Responses cap by 2.
	capSlack = 2
	// windowSlack is the same for the context window, of which servers reserve
	// a few tokens.
	windowSlack = 8
	// sglangReserve is how far short of its window SGLang ends a reply.
	sglangReserve = 2
	// imitationCap is the cap on SGLang's copy of Ollama's API when a request sets none.
	imitationCap = 2048
)

// fillTruncation decides whether the reply was cut, and by what.
func (r *Reply) fillTruncation(rec *record.Request) {
	var saidCut, mayHide bool
	for _, c := range r.choices {
		cut := saysCut(c.reason)
		if cut || rec.FinishReason == "" {
			rec.FinishReason = c.reason
		}
		saidCut = saidCut || cut
		mayHide = mayHide || c.reason == "tool_calls" || c.reason == "tool_use" || c.reason == "completed" ||
			c.reason == "stop" && imitatesOllama(rec)
	}
	// Ollama answers a request to load or unload a model as an empty generation.
	onlyLoads := rec.FinishReason == "load" || rec.FinishReason == "unload"
	if rec.Outcome != record.OK || rec.FinishReason == "" || onlyLoads {
		return
	}
	atCap := rec.MaxTokens.Known && within(rec.CompletionTokens.V, rec.MaxTokens.V*rec.Choices.V, capSlack)
	counted := rec.CompletionSource == record.Reported || imitatesOllama(rec) && rec.CompletionTokens.Known
	if imitatesOllama(rec) {
		atCap = r.imitationAtCap(rec)
	}
	hidden := mayHide && counted && (atCap || stoppedAtWindow(rec))
	rec.Truncated = record.Some(saidCut || hidden)
	if rec.Truncated.V {
		rec.TruncatedBy = r.cause(rec)
	}
}

func saysCut(reason string) bool {
	switch reason {
	case "length", "max_tokens", "limit", "incomplete", "model_context_window_exceeded":
		return true
	}
	return false
}

// imitatesOllama reports whether the reply is from SGLang's copy of Ollama's API, which always says "stop".
func imitatesOllama(rec *record.Request) bool {
	return rec.Runtime == record.SGLang && (rec.API == record.OllamaChat || rec.API == record.OllamaGenerate)
}

// imitationAtCap reports whether such a reply reached its cap. A stream has no count, but a line for
// each token, unless the server lags and joins some. Then only the tokenizer can tell.
func (r *Reply) imitationAtCap(rec *record.Request) bool {
	limit := rec.MaxTokens.Or(record.Some[int64](imitationCap)).V
	if r.lines >= limit {
		return true
	}
	return rec.CompletionSource != record.Estimated && rec.CompletionTokens.V >= limit-sglangReserve
}

// stoppedAtWindow reports whether every choice ended just where the window does.
func stoppedAtWindow(rec *record.Request) bool {
	// Ollama shifts a full window and goes on.
	if !rec.ContextWindow.Known || !rec.PromptTokens.Known || rec.Runtime == record.Ollama {
		return false
	}
	slack := int64(capSlack)
	if rec.Runtime == record.SGLang {
		slack = windowSlack
	}
	room := rec.ContextWindow.V - rec.PromptTokens.V
	return within(rec.CompletionTokens.V/max(rec.Choices.V, 1), room, slack)
}

func (r *Reply) cause(rec *record.Request) record.Cause {
	switch {
	case r.filledContext:
		return record.ByContext
	case imitatesOllama(rec) && rec.MaxTokens.Known && r.lines >= rec.MaxTokens.V:
		return record.ByRequestCap
	case !rec.CompletionTokens.Known:
		return record.ByUnknown
	}
	length := rec.CompletionTokens.V
	limit := rec.MaxTokens
	exact := rec.CompletionSource == record.Reported
	slack := int64(capSlack)
	if !exact {
		slack += length / 8
	}
	window := rec.ContextWindow
	prompt := rec.PromptTokens
	windowKnown := window.Known && prompt.Known
	if rec.Choices.V > 1 {
		return causeOfSeveral(rec, slack)
	}
	switch {
	case rec.Runtime == record.SGLang && exact && windowKnown && prompt.V+length == window.V-sglangReserve:
		// It accepts a cap that just fills the window, and then stops short of it.
		return record.ByContext
	case limit.Known && length+slack >= limit.V && (length <= limit.V+slack || exact && !rec.CapIgnored()):
		return record.ByRequestCap
	case windowKnown && within(prompt.V+length, window.V, slack+windowSlack):
		return record.ByContext
	case windowKnown && exact && rec.CapState != record.CapUnknown:
		return record.ByServerLimit
	}
	return record.ByUnknown
}

// causeOfSeveral has only the choices' sum, so it goes by which limit a choice would meet first.
func causeOfSeveral(rec *record.Request, slack int64) record.Cause {
	limit := rec.MaxTokens
	windowKnown := rec.ContextWindow.Known && rec.PromptTokens.Known
	capFits := !windowKnown || rec.PromptTokens.V+limit.V <= rec.ContextWindow.V
	switch {
	case limit.Known && rec.CompletionTokens.V+slack >= limit.V && capFits:
		return record.ByRequestCap
	case rec.CompletionSource == record.Reported && stoppedAtWindow(rec):
		return record.ByContext
	}
	return record.ByUnknown
}

func within(a, b, slack int64) bool { return max(a-b, b-a) <= slack }
