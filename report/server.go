package report

import (
	"context"
	"slices"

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

// A gauges sums up one upstream's server samples.
type gauges struct {
	waiting                                 intervals
	knowsWaiting                            bool
	kvUse                                   record.Opt[float64]
	generated, preempted, drafted, accepted record.Opt[int64]
	countedTo                               map[string]int64 // by engine
	acceptance                              weighted
	prompt, promptCached                    int64

	// Generated tokens are unaccounted if they come from a sample that touches
	// the uncounted time, and else accounted.
	uncounted              intervals
	accounted, unaccounted tally
}

func (d *dataset) readServers(ctx context.Context, source Source) error {
	add := func(total *record.Opt[int64], n record.Opt[int64]) {
		*total = record.Opt[int64]{V: total.V + n.V, Known: total.Known || n.Known}
	}
	return source.ServerSamples(ctx, d.span, func(s *record.ServerSample) error {
		m, during := d.machine(s.Upstream), toInterval(s.Span)
		if m == nil {
			return nil
		}
		g := &m.gauges
		// Gauges speak only for the moments before they were read.
		lately := interval{max(during.from, during.to-record.SampleEvery.Microseconds()), during.to}
		for _, part := range m.observed.clip(lately) {
			if g.knowsWaiting = g.knowsWaiting || s.Waiting.Known; s.Waiting.V > 0 {
				g.waiting = g.waiting.extend(part)
			}
			g.kvUse = record.Max(g.kvUse, s.KVUse)
		}
		// A counter cannot be split between the period and what lies outside it.
		// A second tacho on the same server reads the same counters.
		if during.from < max(d.span.From.UnixMicro(), g.countedTo[s.Engine]) || m.calibrating.overlap(during) > 0 {
			return nil
		}
		g.countedTo[s.Engine] = during.to
		switch {
		case !s.Generated.Known:
		case g.uncounted.overlap(during) > 0:
			g.unaccounted.add(during, s.Generated.V)
		default:
			g.accounted.add(during, s.Generated.V)
		}
		if s.Prompt.Known && s.PromptCached.Known {
			g.prompt += s.Prompt.V
			g.promptCached += s.PromptCached.V
		}
		add(&g.generated, s.Generated)
		add(&g.preempted, s.Preempted)
		add(&g.drafted, s.Drafted)
		add(&g.accepted, s.DraftAccepted)
		if s.DraftAcceptance.V > 0 {
			g.acceptance.add(s.DraftAcceptance, float64(s.Generated.V))
		}
		return nil
	})
}

func (m *machine) serverLoad() ServerLoad {
	g := &m.gauges
	l := ServerLoad{Preemptions: g.preempted, ServerTokens: g.generated}
	if g.knowsWaiting {
		l.WaitingShare = share(g.waiting.length(), m.observed.length())
	}
	if g.kvUse.Known {
		l.PeakKVUse = share(g.kvUse.V, 1)
	}
	if g.generated.Known {
		l.SeenTokens = seenIn(m.samples, union(slices.Concat(g.accounted.spans, g.unaccounted.spans)))
	}
	l.ServerCacheHitShare = share(min(g.promptCached, g.prompt), g.prompt)
	fromReplies, _ := partShare(m.samples, func(s *sample) (count, count) { return s.acceptedDraft, s.draft })
	l.DraftAcceptance = fromReplies.Or(share(g.accepted.V, g.drafted.V)).Or(share(g.acceptance.mean(), 1))
	return l
}
