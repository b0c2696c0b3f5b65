package view

import (
	"cmp"
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// Hosts sets several side by side: those that have gone silent first, and then the slowest.
func Hosts(r *report.Report) Section {
	s := Section{Title: "Hosts"}
	hosts := slices.Clone(r.Hosts)
	slices.SortStableFunc(hosts, func(a, b report.Host) int {
		switch {
		case a.Silent == b.Silent:
			return cmp.Compare(b.Latency.Total.P95.V, a.Latency.Total.P95.V)
		case a.Silent:
			return -1
		}
		return 1
	})
	t := &Table{
		Head:  []string{"Host", "State", "Observed", "Requests", "Failed", "p95", "1st token", "Decode"},
		Names: 2,
	}
	for i := range hosts {
		h := &hosts[i]
		row := t.row(h.Name, hostState(r, h), unit.Duration(h.ObservedS),
			unit.Tokens(h.Requests), unit.Tokens(h.Failed),
			unit.Millis(h.Latency.Total.P95), unit.Millis(h.Latency.FirstToken.P50),
			unit.About(h.Latency.Estimated, unit.Number(h.Latency.DecodeSpeed.Median, "")))
		if len(h.Upstreams) == 1 && h.Requests.V > 0 {
			row[0].Requests = requestsWith("upstream", h.Upstreams[0])
		}
	}
	s.table(t, maxRows)
	s.text(when(len(hosts) > 0, "p95 is of the latency. First token and Decode, in tok/s, are medians."))
	return s
}

func hostState(r *report.Report, h *report.Host) string {
	switch {
	case h.Silent:
		return "silent since " + unit.Time(*h.LastHeard, r.Zone)
	case !h.Requests.Known:
		return "not recording"
	case h.LastHeard == nil:
		return "imported"
	case h.Requests.V == 0 && !filtersRequests(r):
		return "idle"
	}
	return "recording"
}
