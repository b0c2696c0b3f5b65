package report

import (
	"cmp"
	"slices"
	"sort"

	"tacho/store/record"
)

// The figures here let users see on their own traffic that a cap is a breaker and
// not a budget: neither it nor the prompt's length decides an answer's.

// An InputBand is a quarter of a preset's answers, by the length of their prompts.
type InputBand struct {
	Answers          int64 `json:"answers"`
	PromptTokens     int64 `json:"median_prompt_tokens"`
	CompletionTokens int64 `json:"median_completion_tokens"`
}

// byInput is empty unless there are enough answers, to prompts that differ enough.
func byInput(samples []*sample) []InputBand {
	const bands = 4
	known := where(samples, func(s *sample) bool { return s.hasLength() && s.is(finished) && s.prompt.known() })
	out := []InputBand{}
	if len(known) < bands*minReplacing {
		return out
	}
	prompts := seriesOf(known, promptOf)
	edges := []float64{prompts.percentile(25), prompts.percentile(50), prompts.percentile(75)}
	groups := groupBy(known, func(s *sample) int { return sort.SearchFloat64s(edges, promptOf(s)) })
	for i := 0; i < bands && len(groups) == bands; i++ {
		band := groups[i]
		out = append(out, InputBand{int64(len(band)), seriesOf(band, promptOf).tokens(50).V, seriesOf(band, completionOf).tokens(50).V})
	}
	return out
}

// A CapLatency describes the uncut answers under one of the caps that a client
// used with one model and thinking setting.
type CapLatency struct {
	Name         string            `json:"name"`
	Model        string            `json:"model"`
	MaxTokens    record.Opt[int64] `json:"max_tokens"`
	Answers      int64             `json:"answers"`
	LatencyMS    Figure            `json:"median_latency_ms"`
	MedianTokens int64             `json:"median_tokens"`
}

func (d *dataset) latencyByCap(families map[family][]*variant) []CapLatency {
	out := []CapLatency{}
	for f, variants := range families {
		rows := map[name][]CapLatency{}
		for _, v := range variants {
			if len(variants) < 2 || f.test || f.deliberate || !v.limit.known() && v.limit != limitNone {
				continue
			}
			if whole := where(v.samples, func(s *sample) bool { return s.hasLength() && !s.is(cut|clientLeft) }); len(whole) >= minReplacing {
				rows[v.thinking] = append(rows[v.thinking], CapLatency{cmp.Or(f.header, f.client), f.model, v.limit.opt(), int64(len(whole)),
					medianOf(whole, (*sample).latencyMS).Median, seriesOf(whole, completionOf).tokens(50).V})
			}
		}
		for _, compared := range rows {
			if len(compared) > 1 {
				out = append(out, compared...)
			}
		}
	}
	slices.SortFunc(out, func(a, b CapLatency) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Model, b.Model), cmp.Compare(a.MaxTokens.V, b.MaxTokens.V), cmp.Compare(a.Answers, b.Answers))
	})
	return out
}
