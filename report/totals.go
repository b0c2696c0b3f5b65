package report

import "tacho/store/record"

// Totals are sums over the requests that started in the period.
type Totals struct {
	Requests         int64             `json:"requests"`
	PromptTokens     record.Opt[int64] `json:"prompt_tokens"`
	CompletionTokens record.Opt[int64] `json:"completion_tokens"`
	ReasoningTokens  record.Opt[int64] `json:"reasoning_tokens"`
	// EstimatedShare is the share of completion tokens that are estimates.
	EstimatedShare Figure `json:"estimated_share"`
	LostRecords    int64  `json:"lost_records"`

	// CacheHitShare is cached ÷ prompt tokens, over the CacheRequests that say.
	CacheHitShare Figure `json:"cache_hit_share"`
	CacheRequests int64  `json:"cache_requests"`

	ClientLeft     int64 `json:"client_left"`
	Rejected       int64 `json:"rejected"`
	UpstreamErrors int64 `json:"upstream_errors"`
	Shutdown       int64 `json:"shutdown"`
	// OtherRequests went to paths that generate nothing, and have no record.
	OtherRequests int64 `json:"other_requests"`
}

func (d *dataset) totals() Totals {
	all := d.selected
	t := Totals{
		Requests:         int64(len(all)),
		PromptTokens:     sum(all, func(s *sample) count { return s.prompt }),
		CompletionTokens: completionSum(all),
		ReasoningTokens:  sum(all, func(s *sample) count { return s.reasoning }),
		EstimatedShare:   tokenShare(all, estimatedTotal),
		ClientLeft:       countIf(all, having(clientLeft)),
		Rejected:         countIf(all, having(rejected)),
		UpstreamErrors:   countIf(all, having(upstreamError)),
		Shutdown:         countIf(all, having(shutDown)),
	}
	t.CacheHitShare, t.CacheRequests = partShare(all, func(s *sample) (count, count) { return s.cached, s.prompt })
	for _, c := range d.facts.Counters {
		t.LostRecords, t.OtherRequests = t.LostRecords+c.Lost, t.OtherRequests+c.Other
	}
	return t
}

// tokenShare is the share of completion tokens in samples with any of f.
func tokenShare(samples []*sample, f flags) Figure {
	result, _ := partShare(samples, func(s *sample) (count, count) {
		if s.is(f) {
			return s.completion, s.completion
		}
		return 0, s.completion
	})
	return result
}
