package report

import "tacho/report/unit"

func wastedGeneration(d *dataset, u *Utilization) *Finding {
	work := where(u.machine.samples, production)
	left := where(work, func(s *sample) bool { return s.is(clientLeft) && s.completion > 0 })
	tokens := func(s *sample) count { return s.completion }
	wasted, all, n := sum(left, tokens).V, sum(work, tokens).V, int64(len(left))
	if n < minCases || wasted*20 < all {
		return nil
	}
	client, waited := commonest(left, &d.clients, func(s *sample) name { return s.client }), medianOf(left, (*sample).latencyMS).Median
	f := finding(Medium, n, evidence{"share": share(wasted, all), "tokens": exactly(wasted), "requests": exactly(n), "median_latency_ms": waited},
		"~%s of tokens went to %s whose client left, most often %s, after a median of %s. Raise its timeout, or find why it gives up.",
		unit.Percent(share(wasted, all)), unit.Of(n, "request"), client, unit.Millis(waited))
	f.Client = Name(client)
	return f
}
