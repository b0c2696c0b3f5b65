package exchange

import (
	"strings"

	"tacho/store/record"
)

// capSlack is how far short of its cap a reply that the cap cut may end.
const capSlack = 2

// deriveCut fills in what another program's log leaves out, but its finish_reason shows: whether
// the reply was cut, and by what. It changes nothing that the line gave.
func deriveCut(r *record.Request) {
	if r.Outcome != "" && r.Outcome != record.OK || r.Status.V >= 400 || !r.API.Generates() {
		return
	}
	if !r.Truncated.Known {
		r.Truncated = wasCut(r)
	}
	if r.Truncated.V && r.TruncatedBy == "" {
		r.TruncatedBy = cutBy(r)
	}
}

// wasCut is unknown for a reason that it has no meaning for.
func wasCut(r *record.Request) record.Opt[bool] {
	switch strings.ToLower(strings.TrimSpace(r.FinishReason)) {
	case "length", "max_tokens", "max_output_tokens", "limit", "incomplete", "model_context_window_exceeded":
		return record.Some(true)
	case "stop", "eos", "word", "end_turn", "stop_sequence":
		return record.Some(false)
	case "tool_calls", "tool_use", "function_call", "completed":
		// Servers give these for a reply that was cut, too.
		return record.Some(reachedCap(r) && !r.CapIgnored())
	}
	return record.Opt[bool]{}
}

func reachedCap(r *record.Request) bool {
	allowed := r.MaxTokens.V * max(r.Choices.V, 1)
	return r.MaxTokens.Known && r.CompletionTokens.Known && r.CompletionTokens.V+capSlack >= allowed
}

// cutBy is empty where the counts do not tell.
func cutBy(r *record.Request) record.Cause {
	// Servers reserve a few tokens of the window.
	const windowSlack = 8
	counted := r.ContextWindow.V > 0 && r.PromptTokens.Known && r.CompletionTokens.Known && r.Choices.V <= 1
	switch {
	case reachedCap(r) && !r.CapIgnored():
		return record.ByRequestCap
	case counted && r.PromptTokens.V+r.CompletionTokens.V+windowSlack >= r.ContextWindow.V:
		return record.ByContext
	}
	return ""
}
