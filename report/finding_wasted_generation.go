package report

import (
	"math"

	"tacho/report/unit"
	"tacho/store/record"
)

// leftUnseen reports whether the client left while its reply was being written
// out of sight. A stream that had brought nothing had not begun.
func leftUnseen(s *sample) bool {
	return s.is(clientLeft) && uncounted(s) && (!s.is(isStream) || s.is(unreadable))
}

func wastedGeneration(d *dataset, u *Utilization) *Finding {
	work := where(u.machine.samples, production)
	left := where(work, func(s *sample) bool { return s.is(clientLeft) && s.completion > 0 || leftUnseen(s) })
	n := int64(len(left))
	if n < minCases {
		return nil
	}
	unseen := u.machine.unseenTokens(where(left, leftUnseen))
	measure := "tokens"
	wasted := float64(completionSum(left).V) + unseen.V
	all := float64(completionSum(work).V) + unseen.V
	tokens := exactly(int64(math.Round(wasted)))
	if !unseen.Known {
		measure = "the requests' time"
		wasted = secondsOf(left)
		all = secondsOf(work)
		tokens = Figure{}
	}
	if wasted == 0 || wasted*20 < all {
		return nil
	}
	client := commonest(left, &d.clients, clientName)
	waited := medianOf(left, (*sample).latencyMS).Median
	e := evidence{"share": share(wasted, all), "tokens": tokens, "requests": exactly(n), "median_latency_ms": waited}
	f := finding(Medium, n, e,
		"~%s of %s went to %s whose client left, most often %s, after a median of %s. "+
			"Raise its timeout, or find why it gives up.",
		unit.Percent(share(wasted, all)), measure, unit.Of(n, "request"), client, unit.Millis(waited))
	f.Client = Name(client)
	return f
}

// unseenTokens estimates what was generated for some of the uncounted requests:
// by the server's counters, else by their time at the other requests' speed.
func (m *machine) unseenTokens(samples []*sample) record.Opt[float64] {
	seconds := secondsOf(samples)
	if seconds == 0 {
		return record.Some(0.0)
	}
	// The counters' last reading may come before the last request's end.
	const minCovered = 0.8
	g := &m.gauges
	counted := g.unaccounted.time()
	ran := busyIntervals(samples)
	if covered := 1 - ran.without(counted).seconds()/ran.seconds(); covered >= minCovered {
		missed := max(float64(g.unaccounted.tokens)-tokensIn(m.samples, counted), 0)
		missed = min(missed/covered, m.mostUncounted())
		// Some servers never count a request that was broken off.
		counts := missed * seconds / secondsOf(where(m.samples, uncounted))
		if usual := m.usualTokens(samples); counts > 0 && counts >= usual.V/10 {
			return record.Some(counts)
		}
	}
	return m.usualTokens(samples)
}
