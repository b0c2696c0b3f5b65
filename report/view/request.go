package view

import (
	"cmp"
	"slices"
	"strings"

	"tacho/report/unit"
	"tacho/store/record"
)

// Took writes one request's own duration, which no report has rounded.
func Took(ms record.Opt[float64]) string {
	if ms.V < 0 {
		return unit.Unknown
	}
	ms.V = unit.Round(ms.V, 3)
	return unit.Millis(ms)
}

func counted(n record.Opt[int64], source record.Source) string {
	return unit.About(source == record.Estimated && n.V > 0, unit.Tokens(n))
}

// Result says in a few words how a request ended, and whether that was badly.
func Result(r *record.Request) (text string, bad bool) {
	switch {
	case r.Outcome != record.OK && r.Outcome != "":
		outcome := strings.ReplaceAll(string(r.Outcome), "_", " ")
		return join(" ", outcome, when(r.Status.V >= 300, unit.Tokens(r.Status))), true
	case r.Truncated.V:
		causes := map[record.Cause]string{
			record.ByRequestCap:  "by cap",
			record.ByContext:     "by context",
			record.ByServerLimit: "by server",
		}
		return join(" ", "cut", causes[r.TruncatedBy]) + when(r.Answered.Is(false), ", no answer"), !r.Deliberate()
	}
	return cmp.Or(string(r.Outcome), unit.Unknown), false
}

// Ending says in a sentence how a request ended, unless its reply came to an end.
func Ending(r *record.Request) string {
	after := " after " + Took(r.LatencyMS)
	switch r.Outcome {
	case record.ClientLeft:
		return "The client left" + after + "."
	case record.Rejected:
		return "It was rejected" + after + ": " + errorText(r.Failure()) + "."
	case record.UpstreamError:
		return "It failed" + after + ": " + errorText(r.Failure()) + "."
	case record.Shutdown:
		return "tacho shut down and ended it" + after + "."
	case record.OK:
	}
	return ""
}

// Break names the part of a turn that changed, and the place.
func Break(r *record.Request) string {
	if r.PrefixBreak == record.InSystem && r.PrefixBreakAt.Known {
		return "a change " + breakPlace(r)
	}
	part := strings.Replace(string(r.PrefixBreak), string(record.InSystem), "system prompt", 1)
	return join(" ", "a change in the "+part, breakPlace(r))
}

// cutText says what cut a reply, and why the server's word for its end may differ.
func cutText(r *record.Request) string {
	if !r.Truncated.V {
		return ""
	}
	limit := when(r.MaxTokens.Known, " of "+unit.Tokens(r.MaxTokens))
	window := when(r.ContextWindow.Known, " of "+unit.Tokens(r.ContextWindow))
	var text string
	switch r.TruncatedBy {
	case record.ByRequestCap:
		text = "It reached its cap" + limit +
			when(r.Deliberate(), ", which is so low that the cut is taken to be meant") + "."
	case record.ByContext:
		both := when(r.PromptTokens.Known && r.CompletionTokens.Known,
			" ("+unit.Tokens(r.PromptTokens)+" + "+unit.Tokens(r.CompletionTokens)+" tokens)")
		text = "Its prompt and output" + both + " filled the context window" + window + "." +
			when(r.MaxTokens.Known, " A higher cap would not help.")
	case record.ByServerLimit:
		text = "It reached neither a cap" + limit + " nor the context window" + window +
			", so a limit in the server's own settings cut it."
	default:
		text = "tacho can't tell which limit cut it: " + unknownCause(r) + "."
	}
	if said := r.FinishReason; slices.Contains([]string{"completed", "tool_calls", "tool_use", "stop"}, said) {
		text += " The server said " + said + ", as it does of some cut replies too; the token count shows the cut."
	}
	return text
}

// unknownCause says what is missing to tell the cap, the window and the server's limit apart.
func unknownCause(r *record.Request) string {
	missing := join(", nor ",
		when(!r.CompletionTokens.Known || r.CompletionSource == record.Estimated, "the output's exact length"),
		when(!r.PromptTokens.Known, "the prompt's length"),
		when(!r.MaxTokens.Known && r.CapState != record.CapNone, "the cap"),
		when(!r.ContextWindow.Known, "the context window"))
	if missing == "" {
		return "its counts do not single out the cap, the context window or the server's own limit"
	}
	return "it does not know " + missing
}

// Figures are a request's latency, first token, prompt, output, thinking, cap and
// concurrency, for a list.
func Figures(r *record.Request) []string {
	return []string{
		Took(r.LatencyMS),
		Took(r.TTFTMS),
		unit.Tokens(r.PromptTokens),
		counted(r.CompletionTokens, r.CompletionSource),
		counted(r.ReasoningTokens, r.ReasoningSource),
		cmp.Or(when(r.CapState == record.CapNone, "none"), unit.Tokens(r.MaxTokens)),
		unit.Tokens(r.Concurrency),
	}
}

// errorText words a kind of error. One that a later release stored keeps its name.
func errorText(kind record.ErrorKind) string {
	texts := map[record.ErrorKind]string{
		record.ContextOverflow: "too long for the context window",
		record.AuthFailed:      "the key was refused",
		record.RateLimited:     "over a rate limit",
		record.ModelMissing:    "no such model",
		record.OutOfMemory:     "the server ran out of memory",
		record.Unreachable:     "the server could not be reached",
		record.OtherError:      "an error of no known kind",
	}
	return cmp.Or(texts[kind], string(kind))
}

// sourceText says where a count came from.
func sourceText(n record.Opt[int64], source record.Source) string {
	switch {
	case !n.Known:
		return "not known"
	case source == record.Reported:
		return "reported by the server"
	case source == record.Tokenized:
		return "counted by the server's tokenizer"
	case source == record.Estimated:
		return "estimated from the text"
	}
	return "of unknown source"
}

// Request is one request in full: its verdict, then the rest.
func Request(r *record.Request) []Section {
	result, _ := Result(r)
	verdict := Section{Class: "verdict"}
	counts := Section{Title: "Counts and their sources"}
	all := Section{Title: "The record"}
	verdict.facts([]Fact{
		{
			Label: "Result",
			Value: result,
			Detail: cmp.Or(cutText(r), join("; ",
				errorText(r.ErrorKind),
				when(r.FinishReason != "", "the server said "+r.FinishReason),
				when(r.MaxTokens.Known, "cap "+unit.Tokens(r.MaxTokens)))),
		},
		{
			Label: "Latency",
			Value: Took(r.LatencyMS),
			Detail: join("; ",
				when(r.Concurrency.Known, unit.Tokens(r.Concurrency)+" in flight at its arrival"),
				when(r.ForwardedMS.Known, "forwarded after "+Took(r.ForwardedMS)),
				when(r.ServerLoadMS.Known, Took(r.ServerLoadMS)+" loading the model")),
		},
		{
			Label:  "Output",
			Value:  counted(r.CompletionTokens, r.CompletionSource),
			Detail: join(" from ", "tokens", r.AnsweringModel()),
		},
	})
	counts.facts([]Fact{
		{
			Label: "Prompt",
			Value: unit.Tokens(r.PromptTokens),
			Detail: sourceText(r.PromptTokens, record.Reported) +
				when(r.CachedTokens.Known, "; "+unit.Tokens(r.CachedTokens)+" came from the cache"),
		},
		{
			Label:  "Output",
			Value:  counted(r.CompletionTokens, r.CompletionSource),
			Detail: sourceText(r.CompletionTokens, r.CompletionSource) + when(r.UsageInjected.V, ", as tacho asked"),
		},
		{
			Label:  "Of that, thinking",
			Value:  counted(r.ReasoningTokens, r.ReasoningSource),
			Detail: sourceText(r.ReasoningTokens, r.ReasoningSource),
		},
	})
	t := &Table{Names: 2, Head: []string{"Key", "Value"}}
	for _, f := range r.Fields() {
		value, _ := f.MarshalJSON()
		if f.Name == "latency_ms" && r.Untimed() {
			continue
		}
		if f.Text != nil && *f.Text != "" {
			t.row(f.Name, *f.Text)
		} else if string(value) != "null" {
			t.row(f.Name, strings.Trim(string(value), `"`))
		}
	}
	all.table(t, len(t.Rows))
	all.text("Keys whose value is unknown are left out.")
	return present(verdict, counts, conversationOf(r), all)
}
