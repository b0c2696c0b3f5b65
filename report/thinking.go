package report

import "slices"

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

func (d *dataset) thinking(uses []Utilization) Thinking {
	t := thinking(d.selected)
	var thought, all float64
	for _, u := range uses {
		if u.GPUs > 0 {
			spent, _ := thoughtTime(u.machine.samples)
			thought, all = thought+u.busyJoules*spent, all+u.joules
		}
	}
	t.EnergyShare = share(thought, all)
	return t
}

func thinking(samples []*sample) Thinking {
	t := Thinking{Estimated: slices.ContainsFunc(samples, having(estimatedThought))}
	t.TokenShare, t.Requests = thoughtShare(samples)
	spent, estimated := thoughtTime(samples)
	t.TimeShare, t.TimeEstimated = share(spent, 1), estimated
	answer := func(s *sample) bool { return succeeded(s) && s.completion > 0 && !s.deliberate() && !s.is(isMulti) }
	t.On = thinkingSide(where(samples, func(s *sample) bool { return s.reasoning > 0 && answer(s) }))
	t.Off = thinkingSide(where(samples, func(s *sample) bool { return s.reasoning == 0 && answer(s) }))
	return t
}

// thoughtTime is the share of request time spent thinking.
func thoughtTime(samples []*sample) (spent float64, estimated bool) {
	var thoughtMS, allMS float64
	for _, s := range samples {
		switch {
		case !s.reasoning.known() || s.completion <= 0:
			continue
		case s.thoughtMS >= 0:
			thoughtMS += float64(s.thoughtMS)
		case s.reasoning > 0:
			thoughtMS += s.latencyMS() * float64(s.reasoning) / float64(s.completion)
			estimated = true
		}
		allMS += s.latencyMS()
	}
	return thoughtMS / allMS, estimated
}

func thoughtShare(samples []*sample) (Figure, int64) {
	return partShare(samples, func(s *sample) (count, count) { return s.reasoning, s.completion })
}

func thinkingSide(samples []*sample) ThinkingSide {
	_, rate := cutRate(samples)
	return ThinkingSide{
		Answers:          int64(len(samples)),
		LatencyMS:        medianOf(samples, (*sample).latencyMS).Median,
		CompletionTokens: medianOf(samples, completionOf).Median,
		ReasoningTokens:  medianOf(samples, func(s *sample) float64 { return float64(s.reasoning) }).Median,
		ReasoningChars:   medianOf(samples, func(s *sample) float64 { return float64(s.reasoningChars) }).Median,
		CappedRate:       rate,
	}
}
