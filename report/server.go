package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// ServerLoad is what an upstream's own metrics said.
type ServerLoad struct {
	// WaitingShare is the share of observed time with requests in its queue.
	WaitingShare Figure `json:"waiting_share"`
	// PeakKVUse is the highest reading. The true peak may lie between two.
	PeakKVUse   Figure            `json:"peak_kv_use"`
	Preemptions record.Opt[int64] `json:"preemptions"`
	// ServerTokens is what it counted, and SeenTokens what tacho saw in that time.
	ServerTokens record.Opt[int64] `json:"server_tokens"`
	SeenTokens   record.Opt[int64] `json:"seen_tokens"`
	// ServerCacheHitShare is cached ÷ prompt tokens, by its counters.
	ServerCacheHitShare Figure `json:"server_cache_hit_share"`
	// DraftAcceptance is accepted ÷ drafted tokens, from replies or else from metrics.
	DraftAcceptance Figure `json:"draft_acceptance"`
}

func newServerLoad(m *summary.Machine) ServerLoad {
	l := ServerLoad{
		PeakKVUse:           figure.Share(m.Server.KVUse),
		Preemptions:         m.Server.Preempted,
		ServerTokens:        m.Server.Generated,
		SeenTokens:          m.SeenTokens(),
		ServerCacheHitShare: figure.Share(m.Server.CacheHitShare()),
		DraftAcceptance:     figure.Share(m.DraftAcceptance()),
	}
	if m.Server.KnowsWaiting {
		l.WaitingShare = share(m.Server.Waiting.Length(), m.Observed.Length())
	}
	return l
}
