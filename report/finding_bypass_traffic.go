package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

// estimateError is how far an estimated count may fall short, as a share of it.
const estimateError = 0.25

func bypassTraffic(d *dataset, u *Utilization) *Finding {
	if !u.ServerTokens.Known {
		return nil
	}
	m := u.machine
	server := float64(u.ServerTokens.V)
	// Requests without a count explain tokens up to what their time allowed, and
	// none at all from the time in which none of them ran.
	missed := server - float64(u.SeenTokens.V)
	overall := missed - m.mostUncounted()
	accounted := &m.gauges.accounted
	apart := float64(accounted.tokens - seenIn(m.samples, accounted.time()).V)
	// Counters can lag, so they also explain what is usual for their time.
	usual := m.usualTokens(where(m.samples, uncounted))
	around := max(overall, min(apart, missed-usual.V))
	around -= estimateError * float64(completionSum(where(m.samples, having(estimatedTotal))).V)

	if lost := d.lostOn(u.Upstream); lost > 0 {
		long := seriesOf(m.samples, completionOf).tokens(90)
		if !long.Known {
			return nil
		}
		around -= float64(lost * long.V)
	}
	if around <= 0 || around*20 < server-around {
		return nil
	}
	seen := record.Some(u.SeenTokens.V)
	e := evidence{
		"server_tokens":      exactly(u.ServerTokens.V),
		"seen_tokens":        exactly(seen.V),
		"unexplained_tokens": exactly(int64(around)),
	}
	return finding(Medium, 0, e,
		"The server counted %s generated tokens while tacho saw %s, so some traffic goes around tacho "+
			"and the figures here are too low. Point every client at tacho's port.",
		unit.Tokens(u.ServerTokens), unit.Tokens(seen))
}

// lostOn is how many of an upstream's requests could not be stored.
func (d *dataset) lostOn(upstream string) (lost int64) {
	for _, c := range d.facts.Counters {
		if c.Upstream == upstream {
			lost += c.Lost
		}
	}
	return lost
}
