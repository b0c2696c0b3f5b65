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
		return join(" ", strings.ReplaceAll(string(r.Outcome), "_", " "), when(r.Status.V >= 300, unit.Tokens(r.Status))), true
	case r.Truncated.V:
		by := map[record.Cause]string{record.ByRequestCap: "by cap", record.ByContext: "by context", record.ByServerLimit: "by server"}[r.TruncatedBy]
		return join(" ", "cut", by) + when(r.Answered.Is(false), ", no answer"), !r.Deliberate()
	}
	return cmp.Or(string(r.Outcome), unit.Unknown), false
}

// Figures are a request's latency, first token, prompt, output, thinking, cap and
// concurrency, for a list.
func Figures(r *record.Request) []string {
	return []string{Took(r.LatencyMS), Took(r.TTFTMS), unit.Tokens(r.PromptTokens), counted(r.CompletionTokens, r.CompletionSource),
		counted(r.ReasoningTokens, r.ReasoningSource), cmp.Or(when(r.CapState == record.CapNone, "none"), unit.Tokens(r.MaxTokens)), unit.Tokens(r.Concurrency)}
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

// Request is one request in full: its verdict, then the rest.
func Request(r *record.Request) []Section {
	source := func(n record.Opt[int64], s record.Source) string {
		return cmp.Or(when(!n.Known, "not known"), map[record.Source]string{record.Reported: "reported by the server",
			record.Tokenized: "counted by the server's tokenizer", record.Estimated: "estimated from the text"}[s], "of unknown source")
	}
	result, _ := Result(r)
	verdict, counts, all := Section{Class: "verdict"}, Section{Title: "Counts and their sources"}, Section{Title: "The record"}
	verdict.facts([]Fact{
		{Label: "Result", Value: result, Detail: join("; ",
			errorText(r.ErrorKind),
			when(r.FinishReason != "", "the server said "+r.FinishReason),
			when(r.MaxTokens.Known, "cap "+unit.Tokens(r.MaxTokens)))},
		{Label: "Latency", Value: Took(r.LatencyMS), Detail: join("; ",
			when(r.Concurrency.Known, unit.Tokens(r.Concurrency)+" in flight at its arrival"),
			when(r.ForwardedMS.Known, "forwarded after "+Took(r.ForwardedMS)),
			when(r.ServerLoadMS.Known, Took(r.ServerLoadMS)+" loading the model"))},
		{Label: "Output", Value: counted(r.CompletionTokens, r.CompletionSource), Detail: join(" from ", "tokens", r.AnsweringModel())},
	})
	counts.facts([]Fact{
		{Label: "Prompt", Value: unit.Tokens(r.PromptTokens), Detail: source(r.PromptTokens, record.Reported) + when(r.CachedTokens.Known, "; "+unit.Tokens(r.CachedTokens)+" came from the cache")},
		{Label: "Output", Value: counted(r.CompletionTokens, r.CompletionSource), Detail: source(r.CompletionTokens, r.CompletionSource) + when(r.UsageInjected.V, ", as tacho asked")},
		{Label: "Of that, thinking", Value: counted(r.ReasoningTokens, r.ReasoningSource), Detail: source(r.ReasoningTokens, r.ReasoningSource)},
	})
	t := &Table{Names: 2, Head: []string{"Key", "Value"}}
	for _, f := range r.Fields() {
		if value, _ := f.MarshalJSON(); f.Text != nil && *f.Text != "" {
			t.row(f.Name, *f.Text)
		} else if string(value) != "null" {
			t.row(f.Name, strings.Trim(string(value), `"`))
		}
	}
	all.table(t, len(t.Rows))
	all.text("Keys whose value is unknown are left out.")
	return []Section{verdict, counts, all}
}
