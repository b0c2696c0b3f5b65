package report

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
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

func succeeded(s *sample) bool { return !s.is(failed) }

func (d *dataset) latency() Latency {
	ok := where(d.selected, succeeded)
	l := Latency{
		Timing:        timing("", ok),
		ByClient:      timings(ok, &d.clients, clientName),
		ByModel:       timings(ok, &d.models, servedName),
		ByConcurrency: []Timing{},
	}
	bands := groupBy(ok, func(s *sample) int { return band(int64(s.concurrency)) })
	for _, b := range slices.Sorted(maps.Keys(bands)) {
		if b > 0 {
			l.ByConcurrency = append(l.ByConcurrency, timing(bandName(b), bands[b]))
		}
	}
	return l
}

// band groups concurrencies as 0, 1, 2, 3–4, 5–8 and so on.
func band(concurrency int64) int {
	if concurrency < 1 {
		return 0
	}
	return bits.Len64(uint64(concurrency-1)) + 1
}

func bandName(band int) string {
	if band <= 2 {
		return fmt.Sprint(band)
	}
	return fmt.Sprintf("%d–%d", 1<<(band-2)+1, 1<<(band-1))
}

// timings returns a Timing for each name, the busiest first.
func timings(samples []*sample, table *names, key func(*sample) name) []Timing {
	out := []Timing{}
	for n, group := range groupBy(samples, key) {
		out = append(out, timing(table.text(n), group))
	}
	slices.SortFunc(out, func(a, b Timing) int { return cmp.Or(cmp.Compare(b.Total.N, a.Total.N), cmp.Compare(a.Name, b.Name)) })
	return out
}

func timing(name string, samples []*sample) Timing {
	return Timing{
		Name:       name,
		Total:      seriesOf(samples, (*sample).latencyMS).percentiles(),
		FirstToken: seriesOf(samples, func(s *sample) float64 { return float64(s.ttftMS) }).percentiles(),
		TotalSpeed: medianOf(samples, (*sample).totalSpeed),
		AnswerSpeed: medianOf(samples, func(s *sample) float64 {
			if s.totalSpeed() < 0 || !s.reasoning.known() {
				return -1
			}
			return float64(s.completion-s.reasoning) / s.seconds()
		}),
		DecodeSpeed:     medianOf(samples, decodeSpeedOf),
		Estimated:       slices.ContainsFunc(samples, having(estimatedTotal)),
		AnswerEstimated: slices.ContainsFunc(samples, having(estimatedTotal|estimatedThought)),
	}
}

// totalSpeed is negative where it would mean nothing: for several choices at
// once, and for a probe that generates a token or two.
func (s *sample) totalSpeed() float64 {
	if s.completion <= 0 || s.end == s.start || s.is(isMulti) || s.deliberate() {
		return -1
	}
	return float64(s.completion) / s.seconds()
}
