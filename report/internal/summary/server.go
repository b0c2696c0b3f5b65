package summary

import (
	"context"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Server is what a machine's own metrics said.
type Server struct {
	// Waiting is the observed time with requests in its queue, if it KnowsWaiting.
	Waiting      interval.Set
	KnowsWaiting bool
	// KVUse is the highest reading. The true peak may lie between two.
	KVUse                Value
	Generated, Preempted record.Opt[int64]

	drafted, accepted    record.Opt[int64]
	acceptance           rollup.Mean
	prompt, promptCached int64
	// countedTo is the end of each engine's last sample that was counted.
	countedTo map[string]int64
	// Generated tokens are unaccounted if they come from a sample that touches
	// the uncounted time, and else accounted.
	accounted, unaccounted tally
	// These are the tokens of the recorded requests that touch either time, that touch the accounted
	// time, and that fall within the other.
	seen, seenAccounted int64
	seenUnaccounted     float64
}

// A tally is what a server counted over some of the time.
type tally struct {
	during interval.Set
	tokens int64
}

func (t *tally) add(during interval.Interval, tokens int64) {
	t.during = t.during.Add(during)
	t.tokens += tokens
}

// sampledServers has the samples of some upstreams' servers. The store's parts each have their own.
type sampledServers interface {
	ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error
}

// readServers reads the samples as they are. There is one every ten seconds at most,
// however much traffic there is.
func (r *reader) readServers(ctx context.Context, source sampledServers) error {
	watched := map[string]bool{}
	for _, u := range r.History.Facts.Uptime {
		watched[u.Upstream] = r.includes(u.Upstream)
	}
	return source.ServerSamples(ctx, r.Filter.Span, func(sample *record.ServerSample) error {
		if r.reading[sample.Upstream] != nil || watched[sample.Upstream] {
			m := r.machine(sample.Upstream)
			m.addGauges(sample)
			m.addCounters(sample, r.Filter.Span.From.UnixMicro())
		}
		return nil
	})
}

// setAgainst notes what tacho saw in the time that the counters cover.
func (s *Server) setAgainst(l *ledger, observed interval.Set) {
	s.seen = l.touching(interval.Union(slices.Concat(s.accounted.during, s.unaccounted.during)))
	s.seenAccounted = l.touching(s.accounted.during)
	s.seenUnaccounted = l.within(s.unaccounted.during, observed)
}

func (m *Machine) addGauges(sample *record.ServerSample) {
	s := &m.Server
	// Gauges speak only for the moments before they were read.
	lately := interval.Of(sample.Span)
	lately.From = max(lately.From, lately.To-record.SampleEvery.Microseconds())
	for _, part := range m.Observed.Clip(lately) {
		s.KnowsWaiting = s.KnowsWaiting || sample.Waiting.Known
		s.KVUse = record.Max(s.KVUse, sample.KVUse)
		if sample.Waiting.V > 0 {
			s.Waiting = s.Waiting.Add(part)
		}
		if sample.Waiting.Known {
			m.signs.addReading(sample, part)
		}
	}
}

func (m *Machine) addCounters(sample *record.ServerSample, periodStart int64) {
	s := &m.Server
	during := interval.Of(sample.Span)
	// A counter cannot be split between the period and what lies outside it.
	// A second tacho on the same server reads the same counters.
	if during.From < max(periodStart, s.countedTo[sample.Engine]) || m.Calibrating.Overlap(during) > 0 {
		return
	}
	if s.countedTo == nil {
		s.countedTo = map[string]int64{}
	}
	s.countedTo[sample.Engine] = during.To
	if sample.Generated.Known {
		m.lulls.addCounter(during, sample.Generated.V)
	}
	switch {
	case !sample.Generated.Known:
	case m.uncounted.Overlap(during) > 0:
		s.unaccounted.add(during, sample.Generated.V)
	default:
		s.accounted.add(during, sample.Generated.V)
	}
	if sample.Prompt.Known && sample.PromptCached.Known {
		s.prompt += sample.Prompt.V
		s.promptCached += sample.PromptCached.V
	}
	AddKnown(&s.Generated, sample.Generated)
	AddKnown(&s.Preempted, sample.Preempted)
	AddKnown(&s.drafted, sample.Drafted)
	AddKnown(&s.accepted, sample.DraftAccepted)
	if sample.DraftAcceptance.V > 0 {
		s.acceptance.Add(sample.DraftAcceptance, float64(sample.Generated.V))
	}
}

// CacheHitShare is cached ÷ prompt tokens, by the server's counters.
func (s *Server) CacheHitShare() Value { return Ratio(min(s.promptCached, s.prompt), s.prompt) }

// SeenTokens is what tacho saw in the time that the server's counters cover.
func (m *Machine) SeenTokens() record.Opt[int64] {
	s := &m.Server
	if !s.Generated.Known {
		return record.Opt[int64]{}
	}
	return record.Opt[int64]{V: s.seen, Known: s.seen > 0 || m.Requests.CompletionTokens().Known}
}

// DraftAcceptance is accepted ÷ drafted tokens, from replies or else from metrics.
func (m *Machine) DraftAcceptance() Value {
	accepted := m.Requests.Sum(func(c *rollup.Cell) int64 { return c.Accepted })
	drafted := m.Requests.Sum(func(c *rollup.Cell) int64 { return c.Drafted })
	return Ratio(accepted, drafted).Or(Ratio(m.Server.accepted.V, m.Server.drafted.V)).Or(m.Server.acceptance.Value())
}
