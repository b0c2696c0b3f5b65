package report

import (
	"context"
	"slices"

	"tacho/store/record"
)

// Previous holds the headline figures of the period before, which is as long.
type Previous struct {
	Period           Period            `json:"period"`
	Requests         int64             `json:"requests"`
	CompletionTokens record.Opt[int64] `json:"completion_tokens"`
	Estimated        bool              `json:"estimated"`
	Answers          int64             `json:"answers"`
	CappedRate       Figure            `json:"capped_rate"`
	ThinkingShare    Figure            `json:"thinking_share"`
	// ThinkingEstimated is set when ThinkingShare rests on estimates.
	ThinkingEstimated bool                  `json:"thinking_estimated"`
	Latency           Percentiles           `json:"latency"`
	Utilization       []PreviousUtilization `json:"utilization"`
}

// PreviousUtilization is one upstream's headline in the period before.
type PreviousUtilization struct {
	Upstream         string `json:"upstream"`
	EffectiveTokS    Figure `json:"effective_tok_s"`
	Real             Figure `json:"real"`
	RealIsUpperBound bool   `json:"real_is_upper_bound"`
	Busy             Figure `json:"busy"`
}

// A history is what is kept of the period before once its samples are let go.
type history struct {
	summary *Previous // nil if tacho did not run then
	presets map[family][]Settings
	// combinations counts production requests.
	combinations map[record.Combination]int
}

func loadHistory(ctx context.Context, source Source, opts *Options) (*history, error) {
	span := record.Span{From: opts.Span.From.Add(-opts.Span.Duration()), To: opts.Span.From}
	d, err := load(ctx, source, opts, span, headlineFields())
	if err != nil || len(d.samples) == 0 && len(d.facts.Uptime) == 0 {
		return &history{}, err
	}
	totals, cut := d.totals(), capped(d.selected)
	p := &Previous{
		Period: d.period(), Requests: totals.Requests, CompletionTokens: totals.CompletionTokens,
		Estimated: totals.EstimatedShare.V > 0, Answers: cut.Answers, CappedRate: cut.Rate,
		ThinkingEstimated: slices.ContainsFunc(d.selected, having(estimatedThought)),
		Latency:           seriesOf(where(d.selected, succeeded), (*sample).latencyMS).percentiles(),
	}
	p.ThinkingShare, _ = thoughtShare(d.selected)
	for _, u := range d.utilization() {
		p.Utilization = append(p.Utilization, PreviousUtilization{u.Upstream, u.EffectiveTokS, u.Real, u.RealIsUpperBound, u.Busy})
	}
	h := &history{p, d.lastSettings(), map[record.Combination]int{}}
	for c, samples := range d.combinations() {
		h.combinations[c] = len(samples)
	}
	return h, nil
}
