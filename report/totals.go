package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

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

func newTotals(s *summary.Summary) Totals {
	all := s.Requests
	cacheHits, cacheRequests := all.CacheHitShare()
	return Totals{
		Requests:         all.Count(),
		PromptTokens:     all.PromptTokens(),
		CompletionTokens: all.CompletionTokens(),
		ReasoningTokens:  all.ReasoningTokens(),
		EstimatedShare:   figure.Share(all.EstimatedShare()),
		LostRecords:      s.Counters().Lost,
		CacheHitShare:    figure.Share(cacheHits),
		CacheRequests:    cacheRequests,
		ClientLeft:       all.With(record.Abandoned).Count(),
		Rejected:         all.With(record.Refused).Count(),
		UpstreamErrors:   all.With(record.Broken).Count(),
		Shutdown:         all.With(record.Interrupted).Count(),
		OtherRequests:    s.Counters().Other,
	}
}
