package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// Lengths say how a preset's answers compare with its cap.
type Lengths struct {
	MedianTokens record.Opt[int64] `json:"median_tokens"`
	// LongTokens is the p99 length, or the maximum below 100 answers.
	LongTokens record.Opt[int64] `json:"long_tokens"`
	// LowerBound is set when 1% of answers were cut or abandoned, so that the
	// true length, and the suggestion, are at least what is shown.
	LowerBound bool   `json:"suggestion_is_lower_bound"`
	Estimated  bool   `json:"estimated"`
	Headroom   Figure `json:"headroom"`

	SuggestedMaxTokens record.Opt[int64] `json:"suggested_max_tokens"`
	// Advice says what limited the suggestion, or why there is none.
	Advice        Advice            `json:"advice,omitempty"`
	ContextWindow record.Opt[int64] `json:"context_window"`
	// SuggestedServerCap is the default to set on the server, if that is the advice and the window holds one.
	SuggestedServerCap record.Opt[int64] `json:"suggested_server_cap"`

	// WorstCase is how long one runaway of an uncapped preset could hold a slot.
	WorstCaseTokens  record.Opt[int64] `json:"worst_case_tokens"`
	WorstCaseMinutes Figure            `json:"worst_case_minutes"`
}

// An Advice qualifies a suggested cap.
type Advice string

// The advices.
const (
	// WindowUnknown: the suggestion may not fit, and vLLM would then reject it.
	WindowUnknown Advice = "window_unknown"
	// WindowLimited: the suggestion is what fits, with a margin for prompts longer than any so far.
	WindowLimited Advice = "window_limited"
	// ServerDefault: no safe cap fits beside the longest prompt.
	ServerDefault Advice = "server_default"
	// Runaways: a raise did not lower the capped rate, so another will not.
	Runaways Advice = "runaways"
	// TooFewAnswers: a cap may be called for, but it takes 30 answers to say which.
	TooFewAnswers Advice = "too_few_answers"
	// CapOverflows: the cap leaves prompts so little room that they are rejected. Any suggestion is lower.
	CapOverflows Advice = "cap_overflows"
	// CapPastWindow: the cap is more than the window has left beside a prompt, so there is no headroom to give.
	CapPastWindow Advice = "cap_past_window"
)

func newLengths(l *summary.Lengths) Lengths {
	return Lengths{
		MedianTokens:       l.Median,
		LongTokens:         l.Long,
		LowerBound:         l.LowerBound,
		Estimated:          l.Estimated,
		Headroom:           figure.Share(l.Headroom),
		SuggestedMaxTokens: l.Suggested,
		Advice:             Advice(l.Advice),
		SuggestedServerCap: l.ServerCap,
		ContextWindow:      l.Window,
		WorstCaseTokens:    l.WorstCaseTokens,
		WorstCaseMinutes:   figure.Round(l.WorstCaseMinutes),
	}
}

// An InputBand is a quarter of a preset's answers, by the length of their prompts.
type InputBand struct {
	Answers          int64 `json:"answers"`
	PromptTokens     int64 `json:"median_prompt_tokens"`
	CompletionTokens int64 `json:"median_completion_tokens"`
}

func newInputBand(b summary.InputBand) InputBand {
	return InputBand{Answers: b.Answers, PromptTokens: b.MedianPrompt, CompletionTokens: b.MedianCompletion}
}

// A CapLatency describes the uncut answers under one of the caps that a client
// used for one task, with one model and thinking setting.
type CapLatency struct {
	Name         string            `json:"name"`
	Model        string            `json:"model"`
	Upstream     string            `json:"upstream"`
	MaxTokens    record.Opt[int64] `json:"max_tokens"`
	Answers      int64             `json:"answers"`
	LatencyMS    Figure            `json:"median_latency_ms"`
	MedianTokens int64             `json:"median_tokens"`
	// Cut is how many more were left out, which were the longest.
	Cut int64 `json:"cut"`
}

func newCapLatency(use summary.CapUse) CapLatency {
	return CapLatency{
		Name:         use.Name,
		Model:        use.Model,
		Upstream:     use.Upstream,
		MaxTokens:    use.MaxTokens,
		Answers:      use.Answers.Count(),
		LatencyMS:    figure.Round(use.Answers.Latency().Median()),
		MedianTokens: use.Answers.Lengths().Tokens(50).V,
		Cut:          use.Cut,
	}
}
