package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

const saturatedShare = 0.05

func saturated(_ *summary.Summary, m *summary.Machine) *Finding {
	const advice = "Raise the server's batch limit if memory allows, spread the load over time, or add hardware."
	observed := m.Observed.Length()
	waiting := summary.Ratio(m.Server.Waiting.Without(m.Testing).Length(), observed)
	if waiting.V >= saturatedShare {
		e := Evidence{"waiting_share": figure.Share(waiting)}
		return Finding{Severity: High, Evidence: e}.saying(
			"Requests were waiting in the server's queue %s of the time. %s", unit.Percent(e["waiting_share"]), advice)
	}
	for _, model := range m.Models {
		limit := m.Setup.Number(model.Name, record.TraitBatchLimit)
		if !limit.Known {
			continue
		}
		above := summary.Ratio(model.Levels.Above(int(min(limit.V, record.MaxCount))), observed)
		if above.V >= saturatedShare {
			e := Evidence{"above_limit_share": figure.Share(above), "batch_limit": figure.Exactly(limit.V)}
			return Finding{Severity: High, Evidence: e}.saying(
				"More requests were in flight than the batch limit of %d for %s of the time, so some had to wait. %s",
				limit.V, unit.Percent(e["above_limit_share"]), advice)
		}
	}
	return nil
}
