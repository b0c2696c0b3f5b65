package view

import (
	"cmp"
	"fmt"

	"tacho/report"
	"tacho/report/unit"
)

// Latency is latency and speed by client, model and concurrency.
func Latency(r *report.Report) Section {
	s := Section{Title: "Latency and speed"}
	l := &r.Latency
	add := func(title, key string, timings []report.Timing) {
		t := &Table{
			Names: 1,
			Head:  []string{title, "Requests", "Median", "p95", "1st token", "p95", "Total", "Answer", "Decode"},
		}
		for i := range timings {
			g := &timings[i]
			speed := func(estimated bool, m report.Median) string {
				if g.Pooled {
					return unit.Unknown
				}
				return unit.About(estimated, unit.Number(m.Median, ""))
			}
			row := t.row(
				cmp.Or(g.Name, "unnamed")+when(g.Upstream != "", " on "+g.Upstream),
				unit.Count(g.Total.N),
				unit.Millis(g.Total.P50),
				unit.Millis(g.Total.P95),
				unit.Millis(g.FirstToken.P50),
				unit.Millis(g.FirstToken.P95),
				speed(g.Estimated, g.TotalSpeed),
				speed(g.AnswerEstimated, g.AnswerSpeed),
				speed(g.Estimated, g.DecodeSpeed))
			if key != "" && g.Name != "" {
				row[1].Requests = requestsWith(key, g.Name)
				if g.Upstream != "" {
					row[1].Requests.Set("upstream", g.Upstream)
				}
			}
		}
		s.table(t, maxRows)
	}
	add("Client", "client", l.ByClient)
	// A split with one row would repeat the verdict.
	switch {
	case l.Pooled:
		add("Model", "model", l.ByUpstream)
	case len(l.ByModel) > 1:
		add("Model", "model", l.ByModel)
	}
	if len(l.ByConcurrency) > 1 {
		add("Concurrency", "", l.ByConcurrency)
	}
	s.text(when(l.Total.N > 0,
		"Speeds are median tok/s. Total counts thinking and Answer does not; Decode leaves out queueing and prefill."+
			when(l.Pooled, " A row that mixes upstreams has none.")))
	s.text(when(r.Totals.CacheHitShare.Known,
		fmt.Sprintf("%s of prompt tokens came from the cache, over the %s that said.",
			unit.Percent(r.Totals.CacheHitShare), unit.Of(r.Totals.CacheRequests, "request"))))
	return s
}

// LatencyAnswer says how long answers took.
func LatencyAnswer(r *report.Report) Section {
	l := &r.Latency
	if l.Total.N == 0 {
		return Answer("No request that succeeded has a known latency.")
	}
	return Answer(fmt.Sprintf("Half of the answers took %s or less, and 95%% took %s or less%s.",
		unit.Millis(l.Total.P50), unit.Millis(l.Total.P95),
		when(l.FirstToken.P50.Known, "; the median wait for the first token was "+unit.Millis(l.FirstToken.P50))))
}
