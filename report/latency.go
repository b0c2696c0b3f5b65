package report

import (
	"tacho/report/internal/summary"
)

// Latency describes the requests that succeeded: a failure's latency says how
// fast it failed.
type Latency struct {
	Timing
	ByClient      []Timing `json:"by_client"`
	ByModel       []Timing `json:"by_model"`
	ByConcurrency []Timing `json:"by_concurrency"`
}

// A Timing is the speed of a group of requests. Speeds are in tok/s.
type Timing struct {
	Name       string      `json:"name,omitempty"`
	Total      Percentiles `json:"total"`
	FirstToken Percentiles `json:"first_token"`
	// TotalSpeed is completion tokens ÷ latency. AnswerSpeed leaves out the
	// reasoning tokens, so the gap between them is thinking.
	TotalSpeed  Median `json:"total_tok_s"`
	AnswerSpeed Median `json:"answer_tok_s"`
	DecodeSpeed Median `json:"decode_tok_s"`
	// Estimated and AnswerEstimated are set when the speeds rest on estimates.
	Estimated       bool `json:"estimated"`
	AnswerEstimated bool `json:"answer_estimated"`
}

func newLatency(s *summary.Summary) Latency {
	succeeded := s.Requests.Succeeded()
	ofGroup := func(g summary.Group) Timing { return newTiming(g.Name, g.Timing()) }
	return Latency{
		Timing:        newTiming("", succeeded.Timing()),
		ByClient:      listOf(succeeded.GroupBy(summary.Client), ofGroup),
		ByModel:       listOf(succeeded.GroupBy(summary.Served), ofGroup),
		ByConcurrency: listOf(s.Bands, func(b *summary.Band) Timing { return newTiming(bandName(b.Band), &b.Timing) }),
	}
}

func newTiming(name string, t *summary.Timing) Timing {
	return Timing{
		Name:            name,
		Total:           newPercentiles(t.Latency.Distribution()),
		FirstToken:      newPercentiles(t.FirstToken.Distribution()),
		TotalSpeed:      newMedian(t.TotalSpeed.Distribution()),
		AnswerSpeed:     newMedian(t.AnswerSpeed.Distribution()),
		DecodeSpeed:     newMedian(t.DecodeSpeed.Distribution()),
		Estimated:       t.Estimated,
		AnswerEstimated: t.AnswerEstimated,
	}
}
