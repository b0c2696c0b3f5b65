package finding

import (
	"fmt"

	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// dropCap is safe beside any prompt, as a server fits its own limit to the window.
func dropCap(runtime record.Runtime) string {
	if runtime == record.LlamaCpp || runtime == record.Ollama {
		return "send no max_tokens"
	}
	return "send no max_tokens (but on /v1/completions, where none means 16)"
}

// setServerCap says how to give a server a default cap.
func setServerCap(runtime record.Runtime, tokens int64) string {
	switch runtime {
	case record.VLLM:
		return fmt.Sprintf(`start vLLM with --override-generation-config '{"max_new_tokens": %d}'`, tokens)
	case record.SGLang:
		return fmt.Sprintf("start SGLang with SGLANG_MAX_NEW_TOKENS_LIMIT=%d", tokens)
	case record.LlamaCpp:
		return fmt.Sprintf("start llama-server with --n-predict %d", tokens)
	case record.Ollama:
		return fmt.Sprintf("add PARAMETER num_predict %d to the Modelfile", tokens)
	}
	return "set a default on the server of " + unit.Count(tokens) + " tokens"
}

// enlargeWindow names the server's setting for its context window.
func enlargeWindow(runtime record.Runtime) string {
	switch runtime {
	case record.VLLM:
		return "enlarge the window with --max-model-len"
	case record.SGLang:
		return "enlarge the window with --context-length"
	case record.LlamaCpp:
		return "enlarge the window with --ctx-size"
	case record.Ollama:
		return "enlarge the window with num_ctx or OLLAMA_CONTEXT_LENGTH"
	}
	return "enlarge the window"
}

func runtimeOf(p *summary.Preset) record.Runtime { return p.Machine().RuntimeOf(p.Settings.Requests) }

// overflowAdvice gives the cause and the remedy for requests that were rejected as too long.
func overflowAdvice(m *summary.Machine, refused summary.Set) string {
	o := m.Overflow(refused)
	runtime := m.RuntimeOf(refused)
	if !o.CapIsCause {
		return promptOverflowAdvice(o, runtime)
	}
	cause := fmt.Sprintf("The cap is the cause: max_tokens=%d leaves %s of the window's %s tokens for the prompt",
		o.Cap.V, unit.Count(max(o.Window.V-o.Cap.V, 0)), unit.Tokens(o.Window))
	if o.SafeCap.Known {
		return fmt.Sprintf("%s. Lower it to %s.", cause, unit.Tokens(o.SafeCap))
	}
	return fmt.Sprintf("%s, so %s.", cause, dropCap(runtime))
}

func promptOverflowAdvice(o summary.Overflow, runtime record.Runtime) string {
	what := "The prompts"
	if o.CapCounts {
		what = fmt.Sprintf("The prompts, with max_tokens=%d,", o.Cap.V)
	}
	window := "the context window"
	if o.Window.Known {
		window += " of " + unit.Tokens(o.Window) + " tokens"
	}
	return fmt.Sprintf("%s do not fit %s. Shorten them, or %s.", what, window, enlargeWindow(runtime))
}
