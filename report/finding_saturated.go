package report

import (
	"tacho/report/unit"
	"tacho/store/record"
)

const saturatedShare = 0.05

func saturated(_ *dataset, u *Utilization) *Finding {
	const advice = "Raise the server's batch limit if memory allows, spread the load over time, or add hardware."
	m := u.machine
	if waiting := m.gauges.waiting.without(m.testing).seconds() / u.ObservedS; waiting >= saturatedShare {
		return finding(High, 0, evidence{"waiting_share": share(waiting, 1)},
			"Requests were waiting in the server's queue %s of the time. %s", unit.Percent(share(waiting, 1)), advice)
	}
	for _, use := range u.Models {
		limit := m.setup.number(use.Model, record.TraitBatchLimit)
		if !limit.Known || int64(u.PeakConcurrency) <= limit.V {
			continue
		}
		var over int64
		for level, spent := range levelTimes(where(use.samples, func(s *sample) bool { return !s.is(isTest) }), m.observed) {
			if int64(level) > limit.V {
				over += spent
			}
		}
		if above := share(over, m.observed.length()); float64(over) >= saturatedShare*float64(m.observed.length()) {
			return finding(High, 0, evidence{"above_limit_share": above, "batch_limit": exactly(limit.V)},
				"More requests were in flight than the batch limit of %d for %s of the time, so some had to wait. %s", limit.V, unit.Percent(above), advice)
		}
	}
	return nil
}
