package finding

import (
	"fmt"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
	"tacho/store/rollup"
)

// usedUp is the real utilization above which more at once would gain little.
const usedUp = 0.8

func sequentialClients(s *summary.Summary) (found []*Finding) {
	for _, m := range s.Machines {
		if m.Use.Real.V >= usedUp && !m.Use.RealIsUpperBound {
			continue
		}
		for _, client := range m.Requests.Where(s.Filter.Admits).GroupBy(summary.Client) {
			if f := sequentialClient(s, m, client); f != nil {
				found = append(found, f)
			}
		}
	}
	return found
}

func sequentialClient(s *summary.Summary, m *summary.Machine, client summary.Group) *Finding {
	sent := claimOf(s, m, client, record.ShowTaken)
	alone := sent.Set.Sum(func(c *rollup.Cell) int64 { return c.Alone })
	backToBack := sent.Set.Sum(func(c *rollup.Cell) int64 { return c.BackToBack })
	paced := sent.Set.Count()
	if paced < summary.MinAnswers || alone*10 < paced*9 || backToBack*2 < paced || client.Name == record.Others {
		return nil
	}
	model := sent.Set.Commonest(summary.Served)
	if !sent.Set.Batch() || m.Setup.Number(model, record.TraitBatchLimit).Is(1) {
		return nil
	}
	e := Evidence{
		"requests":           figure.Exactly(sent.N),
		"alone_share":        share(alone, paced),
		"back_to_back_share": share(backToBack, paced),
		"median_latency_ms":  figure.Round(sent.Set.Latency().Median()),
		"speedup":            {},
	}
	advice := "Send several at once, if they are independent; `tacho calibrate` will tell the gain."
	if w := m.WhatIf(client.Name, model); w != nil {
		advice = batchingAdvice(m, w, e)
	}
	if advice == "" {
		return nil
	}
	f := Finding{Severity: Medium, Upstream: m.Name, Client: client.Name, Evidence: e, Requests: sent}
	return f.saying("%s%s: %s went one at a time, %s each. %s",
		clientName(client.Name), s.On(m.Name), unit.Of(sent.N, "request"), unit.Millis(e["median_latency_ms"]), advice)
}

// batchingAdvice adds its figures to e. It is empty if the server gains nothing from batching.
func batchingAdvice(m *summary.Machine, w *summary.WhatIf, e Evidence) string {
	if !w.Gains() && w.SpeedupIsLowerBound {
		return "Sending several at once gains only if its prompts are cached, which is not known. " + m.CacheAdvice()
	}
	if !w.Gains() {
		return ""
	}
	best := w.Levels[w.Best]
	e["speedup"] = figure.Rough(best.Speedup)
	e["concurrency"] = figure.Exactly(int64(best.Concurrency))
	sooner := "up to " + unit.Number(e["speedup"], "") + "× sooner"
	if w.SpeedupIsLowerBound {
		sooner += " (more if its prompts are cached)"
	}
	return fmt.Sprintf("Send %d at once to finish %s, if the requests are independent.", best.Concurrency, sooner)
}
