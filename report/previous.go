package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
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

// newPrevious returns nil if tacho did not run then.
func newPrevious(s *summary.Summary) *Previous {
	if s == nil {
		return nil
	}
	cuts := newCapped(s.Requests)
	thought, _ := s.Requests.ThoughtShare()
	return &Previous{
		Period:            newPeriod(s),
		Requests:          s.Requests.Count(),
		CompletionTokens:  s.Requests.CompletionTokens(),
		Estimated:         s.Requests.EstimatedShare().V > 0,
		Answers:           cuts.Answers,
		CappedRate:        cuts.Rate,
		ThinkingShare:     figure.Share(thought),
		ThinkingEstimated: s.Requests.Any(record.ReasoningEstimated),
		Latency:           newPercentiles(s.Requests.Succeeded().Latency()),
		Utilization:       listOf(s.Machines, newPreviousUtilization),
	}
}

func newPreviousUtilization(m *summary.Machine) PreviousUtilization {
	return PreviousUtilization{
		Upstream:         m.Name,
		EffectiveTokS:    figure.Round(m.Use.TokS),
		Real:             figure.Share(m.Use.Real),
		RealIsUpperBound: m.Use.RealIsUpperBound,
		Busy:             figure.Share(m.Busy()),
	}
}
