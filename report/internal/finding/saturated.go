package finding

import (
	"fmt"
	"slices"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
	"tacho/store/rollup"
)

// saturatedShare is of a client's requests, or of the time.
const saturatedShare = 0.05

func saturated(s *summary.Summary, m *summary.Machine) *Finding {
	q := &m.Queue
	incidents := q.Incidents.Felt()
	if len(incidents) == 0 {
		return nil
	}
	waited := s.Held(incidents...)
	victims := victimsOf(waited.Set, m)
	if !slices.ContainsFunc(victims, func(v victim) bool { return v.waitedOften(q) }) && !queuedOften(m) {
		return nil
	}
	cause := causeOf(m)
	f := Finding{Severity: High, Client: cause.filler, Requests: waited, Span: latest(incidents)}
	others := waited.Set.Where(func(k *record.Kind) bool { return k.Client != cause.filler })
	suffered := waited.Set
	switch {
	case cause.filler == "":
	case others.Count() >= summary.MinCases:
		suffered = others
		victims = slices.DeleteFunc(victims, func(v victim) bool { return v.Name == cause.filler })
	case cause.shared:
		// A batch that waits only for itself may be just what its owner wants.
		f.Severity = Medium
	}
	wait := waitOf(suffered)
	f.Harm = float64(suffered.Count()) * min(wait.median.V/spoilingWaitMS, 1)
	f.Evidence = queueEvidence(m, waited, wait, cause)
	f.remedy, f.withoutMemory = cause.remedies(m, others)
	count := unit.Of(waited.N, "request")
	if q.Covered < 1 {
		count = "At least " + count
	}
	who := "They"
	if len(victims) > 0 {
		who = shares(victims)
	}
	return f.saying("%s waited for a slot %s%s. %s %s. %s",
		count, when(incidents, s.Zone), judgedBy(q), who, wait, cause)
}

// spoilingWaitMS is the wait that is taken to be as bad as a failure.
const spoilingWaitMS = 60_000

func (v victim) waitedOften(q *summary.Queue) bool {
	return v.Count() >= summary.MinCases && v.Name != record.Others &&
		float64(v.Count()) >= saturatedShare*q.Covered*float64(v.all.Count())
}

// queuedOften leaves out a queue that most requests passed at once.
func queuedOften(m *summary.Machine) bool {
	q := &m.Queue
	arrived := q.Incidents.Arrived()
	longest := max(q.Told.Length(), q.Above.Length())
	return summary.Ratio(longest, m.Observed.Length()).V >= saturatedShare &&
		2*arrived.With(record.StartedAtOnce).Count() <= arrived.Count()
}

func judgedBy(q *summary.Queue) string {
	if len(q.Told) == 0 && len(q.Above) == 0 {
		return ", judging by first tokens far later than when it is quiet"
	}
	return ""
}

// A wait is in milliseconds: to the first token or, where that was not seen, to the end.
type wait struct {
	median, p95 figure.Figure
	toTheEnd    bool
}

func waitOf(set summary.Set) wait {
	times := set.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.FirstToken })
	w := wait{toTheEnd: 2*times.N < set.Count()}
	if w.toTheEnd {
		times = set.Latency()
	}
	w.median = figure.Round(times.Median())
	w.p95 = figure.Round(times.Percentile(95))
	return w
}

func (w wait) String() string {
	median := unit.Millis(w.median)
	if w.median.V > 2*spoilingWaitMS {
		median = unit.Rough(w.median.V / 1000)
	}
	if w.toTheEnd {
		return "took a median of " + median + " to finish"
	}
	return "waited a median of " + median + " for the first token"
}

func queueEvidence(m *summary.Machine, waited *summary.Claim, w wait, cause queueCause) Evidence {
	q := &m.Queue
	observed := m.Observed.Length()
	e := Evidence{
		"requests":     figure.Exactly(waited.N),
		"incidents":    figure.Exactly(int64(len(q.Incidents.Felt()))),
		"queueing_s":   figure.Of(q.During().Seconds()),
		"running":      figure.Count(q.Running),
		"filler_share": figure.Share(cause.fillerShare),
	}
	if w.toTheEnd {
		e["median_latency_ms"] = w.median
		e["p95_latency_ms"] = w.p95
	} else {
		e["median_first_token_ms"] = w.median
		e["p95_first_token_ms"] = w.p95
	}
	if m.Server.KnowsWaiting {
		e["waiting_share"] = share(m.Server.Waiting.Without(m.Testing).Length(), observed)
	}
	if q.Limit.Known {
		e["batch_limit"] = figure.Count(q.Limit)
		e["above_limit_share"] = share(q.Above.Length(), observed)
	}
	return e
}

// A queueCause is who filled a server, and what in it was full.
type queueCause struct {
	// filler is empty if no one client asked for most of the work. shared is set if the server has others.
	filler      string
	fillerShare summary.Value
	shared      bool
	bound       bound
	// slots is how many it ran at once, and limit its batch limit today.
	slots, limit record.Opt[int64]
}

// A bound is what kept a server from running more at once.
type bound int

const (
	unknownBound bound = iota
	batchLimit
	kvCache
	// likelyKVCache goes by fewer running than the batch limit allows.
	likelyKVCache
	// readingPrompts is where there was room in both.
	readingPrompts
)

func causeOf(m *summary.Machine) queueCause {
	const mostOfTheWork, kvFull, kvRoomy, nearLimit = 0.6, 0.9, 0.6, 0.8
	q := &m.Queue
	c := queueCause{
		shared: len(m.Requests.Without(record.Test).GroupBy(summary.Client)) > 1,
		limit:  m.Setup.Number(q.Incidents.Arrived().Commonest(summary.Served), record.TraitBatchLimit),
	}
	filler, share := q.Filler()
	if share.V >= mostOfTheWork && filler != record.Others {
		c.filler = filler
		c.fillerShare = share
	}
	limit := q.Limit.Or(c.limit)
	belowLimit := q.Running.Known && float64(q.Running.V) < nearLimit*float64(limit.V)
	c.slots = q.Running.Or(q.Limit)
	switch {
	case q.KVUse.V >= kvFull || q.Preempted:
		c.bound = kvCache
	case belowLimit && q.KVUse.Known && q.KVUse.V < kvRoomy:
		c.bound = readingPrompts
	case belowLimit:
		c.bound = likelyKVCache
	case limit.Known && c.slots.Known:
		c.bound = batchLimit
		c.slots = limit
	case q.KVUse.Known && q.KVUse.V < kvRoomy && c.slots.Known:
		c.bound = batchLimit
	}
	return c
}

func (c queueCause) String() string {
	var who string
	if c.filler != "" && c.shared {
		who = fmt.Sprintf("%s filled the server, with %s of the work then. ",
			c.filler, unit.Percent(figure.Share(c.fillerShare)))
	}
	about := "It ran about " + unit.Tokens(c.slots) + " at once"
	switch {
	case c.bound == batchLimit:
		return fmt.Sprintf("%sIt was at its batch limit of %d.", who, c.slots.V)
	case c.bound == kvCache:
		return who + "Its KV cache was full."
	case c.bound == likelyKVCache:
		return who + about + ", under its batch limit, so its KV cache was probably full."
	case c.bound == readingPrompts:
		return who + "It had slots and KV cache to spare, so prompts came faster than it can read them."
	case c.slots.Known:
		return who + about +
			"; whether slots or KV cache ran out, only its metrics or the batch_limit setting would tell."
	}
	return who + "How many it runs at once, only its metrics or the batch_limit setting would tell."
}
