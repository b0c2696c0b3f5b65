package view

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
)

// Incidents lists the worst stretches of queueing, failing, stalling or not recording, in order of time.
func Incidents(r *report.Report) Section {
	s := Section{Title: "Incidents"}
	worst := slices.Clone(r.Incidents)
	// A few failures are rarer than a queue, and say more.
	routine := func(in report.Incident) int64 {
		if in.Kind == "queueing" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(worst, func(a, b report.Incident) int {
		return cmp.Or(cmp.Compare(routine(a), routine(b)), cmp.Compare(b.Requests.V, a.Requests.V))
	})
	worst = worst[:min(len(worst), maxRows)]
	slices.SortStableFunc(worst, func(a, b report.Incident) int { return a.From.Compare(b.From) })
	s.items(listIncidents(r, worst))
	s.text(moreText(len(r.Incidents) - len(worst)))
	return s
}

func listIncidents(r *report.Report, incidents []report.Incident) (items []Item) {
	for _, in := range incidents {
		what := strings.ReplaceAll(in.Kind, "_", " ") + r.On(in.Upstream)
		item := Item{
			Tag:  unit.Time(in.From, r.Zone),
			Text: what + " for " + unit.Duration(in.To.Sub(in.From).Seconds()) + ": " + in.Message + ".",
		}
		if in.RequestsQuery != "" {
			item.Requests, _ = url.ParseQuery(in.RequestsQuery) // the report encoded it
		}
		items = append(items, item)
	}
	return items
}
