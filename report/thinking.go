package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
	"tacho/store/rollup"
)

// Thinking is what reasoning costs.
type Thinking struct {
	// TokenShare is reasoning ÷ completion tokens, over the Requests that have both.
	TokenShare Figure `json:"token_share"`
	Requests   int64  `json:"requests"`
	// TimeShare is the share of request time spent thinking. A stream shows it;
	// any other reply's time is shared out by tokens, which makes it an estimate.
	TimeShare     Figure `json:"time_share"`
	Estimated     bool   `json:"estimated"`
	TimeEstimated bool   `json:"time_estimated"`
	// EnergyShare is an estimate: the energy not burnt idle, shared out by time.
	EnergyShare Figure `json:"energy_share"`
	// On and Off are the answers that thought and those that did not. They are
	// different requests, not an experiment.
	On  ThinkingSide `json:"on"`
	Off ThinkingSide `json:"off"`
}

// A ThinkingSide describes answers by their medians.
type ThinkingSide struct {
	Answers          int64  `json:"answers"`
	LatencyMS        Figure `json:"latency_ms"`
	CompletionTokens Figure `json:"completion_tokens"`
	ReasoningTokens  Figure `json:"reasoning_tokens"`
	ReasoningChars   Figure `json:"reasoning_chars"`
	CappedRate       Figure `json:"capped_rate"`
}

func newThinking(requests summary.Set) Thinking {
	tokens, counted := requests.ThoughtShare()
	spent, estimated := requests.ThoughtTime()
	on, off := requests.ByThinking()
	return Thinking{
		TokenShare:    figure.Share(tokens),
		Requests:      counted,
		TimeShare:     figure.Share(spent),
		Estimated:     requests.Any(record.ReasoningEstimated),
		TimeEstimated: estimated,
		On:            newThinkingSide(on),
		Off:           newThinkingSide(off),
	}
}

func newThinkingSide(answers summary.Set) ThinkingSide {
	cuts := answers.Cuts()
	tokens := answers.Counts(func(c *rollup.Cell) rollup.Counts { return c.Reasonings })
	chars := answers.Counts(func(c *rollup.Cell) rollup.Counts { return c.ReasoningChars })
	return ThinkingSide{
		Answers:          answers.Count(),
		LatencyMS:        figure.Round(answers.Latency().Median()),
		CompletionTokens: figure.Round(answers.Lengths().Median()),
		ReasoningTokens:  figure.Round(tokens.Median()),
		ReasoningChars:   figure.Round(chars.Median()),
		CappedRate:       figure.Share(cuts.Rate()),
	}
}
