package report

import "tacho/report/unit"

func bypassTraffic(d *dataset, u *Utilization) *Finding {
	if !u.ServerTokens.Known || !u.SeenTokens.Known {
		return nil
	}
	// The server also counted the requests that tacho saw but has no length for.
	uncounted := countIf(u.machine.samples, func(s *sample) bool { return !s.completion.known() && !s.is(isEmbedding|rejected|upstreamError) })
	for _, c := range d.facts.Counters {
		if c.Upstream == u.Upstream {
			uncounted += c.Lost
		}
	}
	explained := u.SeenTokens.V
	if uncounted > 0 {
		explained += uncounted * seriesOf(u.machine.samples, completionOf).tokens(90).V
	}
	if (u.ServerTokens.V-explained)*20 < explained || u.ServerTokens.V <= explained {
		return nil
	}
	return finding(Medium, 0, evidence{"server_tokens": exactly(u.ServerTokens.V), "seen_tokens": exactly(u.SeenTokens.V)},
		"The server counted %s generated tokens while tacho saw %s, so some traffic goes around tacho and the figures here are too low. "+
			"Point every client at tacho's port.", unit.Tokens(u.ServerTokens), unit.Tokens(u.SeenTokens))
}
