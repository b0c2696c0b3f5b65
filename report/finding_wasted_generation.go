package report

import "tacho/report/unit"

func wastedGeneration(d *dataset, u *Utilization) *Finding {
	work := where(u.machine.samples, production)
	left := where(work, func(s *sample) bool { return s.is(clientLeft) && s.completion > 0 })
	wasted, all, n := completionSum(left).V, completionSum(work).V, int64(len(left))
	if n < minCases || wasted*20 < all {
		return nil
	}
	client, waited := commonest(left, &d.clients, clientName), medianOf(left, (*sample).latencyMS).Median
	f := finding(Medium, n, evidence{"share": share(wasted, all), "tokens": exactly(wasted), "requests": exactly(n), "median_latency_ms": waited},
		"~%s of tokens went to %s whose client left, most often %s, after a median of %s. Raise its timeout, or find why it gives up.",
		unit.Percent(share(wasted, all)), unit.Of(n, "request"), client, unit.Millis(waited))
	f.Client = Name(client)
	return f
}
