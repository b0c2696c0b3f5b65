package report

import (
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// Latency describes the requests that succeeded: a failure's latency says how
// fast it failed.
type Latency struct {
	Timing
	ByClient      []Timing `json:"by_client"`
	ByModel       []Timing `json:"by_model"`
	ByConcurrency []Timing `json:"by_concurrency"`
	// ByUpstream has each model on each upstream, so that replicas stand apart.
	ByUpstream []Timing `json:"by_upstream"`
}

// A Timing is the speed of a group of requests. Speeds are in tok/s.
type Timing struct {
	Name string `json:"name,omitempty"`
	// Upstream is set in ByUpstream.
	Upstream string `json:"upstream,omitempty"`
	// Pooled is set if the requests ran on several upstreams, so that the speeds may be those of none.
	Pooled     bool        `json:"pooled,omitempty"`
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
	l := Latency{
		Timing:     timingOf(summary.Group{Set: succeeded}),
		ByClient:   listOf(succeeded.GroupBy(summary.Client), timingOf),
		ByModel:    listOf(succeeded.GroupBy(summary.Served), timingOf),
		ByUpstream: []Timing{},
	}
	l.ByConcurrency = listOf(s.Bands, func(b *summary.Band) Timing {
		t := newTiming(bandName(b.Band), &b.Timing)
		t.Pooled = b.Pooled
		return t
	})
	for _, model := range succeeded.GroupBy(summary.Served) {
		for _, upstream := range model.GroupBy(summary.Upstream) {
			t := newTiming(model.Name, upstream.Timing())
			t.Upstream = upstream.Name
			l.ByUpstream = append(l.ByUpstream, t)
		}
	}
	return l
}

func timingOf(g summary.Group) Timing {
	t := newTiming(g.Name, g.Timing())
	t.Pooled = len(g.With(record.Generated).GroupBy(summary.Upstream)) > 1
	return t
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
