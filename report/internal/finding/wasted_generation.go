package finding

import (
	"math"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func wastedGeneration(s *summary.Summary, m *summary.Machine) *Finding {
	production := func(show record.Selection) *summary.Claim {
		return s.Claim(m.Requests, func(q *record.Query) {
			q.Upstream = m.Name
			q.Production = true
			q.Show = show
		})
	}
	left := production(record.ShowWasted)
	if left.N < summary.MinCases {
		return nil
	}
	work := production("").Set
	unseen := m.UnseenTokens(left.Set.With(record.AbandonedUnseen))
	measure := "tokens"
	wasted := float64(left.Set.CompletionTokens().V) + unseen.V
	all := float64(work.CompletionTokens().V) + unseen.V
	tokens := figure.Exactly(int64(math.Round(wasted)))
	if !unseen.Known {
		measure = "the requests' time"
		wasted = left.Set.Seconds()
		all = work.Seconds()
		tokens = figure.Figure{}
	}
	if wasted == 0 || wasted*20 < all {
		return nil
	}
	client := left.Set.Commonest(summary.Client)
	e := Evidence{
		"share":             share(wasted, all),
		"tokens":            tokens,
		"requests":          figure.Exactly(left.N),
		"median_latency_ms": figure.Round(left.Set.Latency().Median()),
	}
	return Finding{Severity: Medium, Client: client, Evidence: e, Requests: left}.saying(
		"~%s of %s went to %s whose client left, most often %s, after a median of %s. "+
			"Raise its timeout, or find why it gives up.",
		unit.Percent(e["share"]), measure, unit.Of(left.N, "request"), clientName(client),
		unit.Millis(e["median_latency_ms"]))
}
