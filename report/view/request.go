package view

import (
	"cmp"
	"strings"

	"tacho/report/unit"
	"tacho/store/record"
)

// Took writes one request's own duration, which no report has rounded.
func Took(ms record.Opt[float64]) string {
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
			Detail: join("; ",
				errorText(r.ErrorKind),
				when(r.FinishReason != "", "the server said "+r.FinishReason),
				when(r.MaxTokens.Known, "cap "+unit.Tokens(r.MaxTokens))),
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
