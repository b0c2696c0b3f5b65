package measure

import "tacho/store/record"

const (
	// capSlack is how far from the cap a reply cut by it may end. SGLang lowers
	// a Responses cap by 2.
	capSlack = 2
	// windowSlack is the same for the context window, of which servers reserve
	// a few tokens.
	windowSlack = 8
)

// fillTruncation decides whether the reply was cut, and by what.
func (r *Reply) fillTruncation(rec *record.Request) {
	var saidCut, mayHide bool
	for _, c := range r.choices {
		cut := c.reason == "length" || c.reason == "max_tokens" || c.reason == "limit" ||
			c.reason == "incomplete" || c.reason == "model_context_window_exceeded"
		if cut || rec.FinishReason == "" {
			rec.FinishReason = c.reason
		}
		saidCut = saidCut || cut
		mayHide = mayHide || c.reason == "tool_calls" || c.reason == "tool_use" || c.reason == "completed"
	}
	// Ollama answers a request to load or unload a model as an empty generation.
	if rec.Outcome != record.OK || rec.FinishReason == "" || rec.FinishReason == "load" || rec.FinishReason == "unload" {
		return
	}
	hidden := mayHide && rec.MaxTokens.Known && rec.CompletionSource == record.Reported &&
		within(rec.CompletionTokens.V, rec.MaxTokens.V*rec.Choices.V, capSlack)
	rec.Truncated = record.Some(saidCut || hidden)
	if rec.Truncated.V {
		rec.TruncatedBy = r.cause(rec)
	}
}

func (r *Reply) cause(rec *record.Request) record.Cause {
	switch {
	case r.filledContext:
		return record.ByContext
	case !rec.CompletionTokens.Known:
		return record.ByUnknown
	}
	length, limit := rec.CompletionTokens.V, rec.MaxTokens
	exact := rec.CompletionSource == record.Reported
	slack := int64(capSlack)
	if !exact {
		slack += length / 8
	}
	window, prompt := rec.ContextWindow, rec.PromptTokens
	windowKnown := window.Known && prompt.Known
	if rec.Choices.V > 1 {
		// Only the sum is known, so go by which limit a choice would meet first.
		if limit.Known && length+slack >= limit.V && (!windowKnown || prompt.V+limit.V <= window.V) {
			return record.ByRequestCap
		}
		return record.ByUnknown
	}
	switch {
	case limit.Known && length+slack >= limit.V && (length <= limit.V+slack || exact && !rec.CapIgnored()):
		return record.ByRequestCap
	case windowKnown && within(prompt.V+length, window.V, slack+windowSlack):
		return record.ByContext
	case windowKnown && exact && rec.CapState != record.CapUnknown:
		return record.ByServerLimit
	}
	return record.ByUnknown
}

func within(a, b, slack int64) bool { return max(a-b, b-a) <= slack }
