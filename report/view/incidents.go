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
	worst := worstOf(r.Incidents, maxRows)
	s.items(listIncidents(r, worst))
	s.more(len(r.Incidents) - len(worst))
	return s
}

// worstOf keeps at most so many, in order of time.
func worstOf(incidents []report.Incident, most int) []report.Incident {
	worst := slices.Clone(incidents)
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
	worst = worst[:min(len(worst), most)]
	slices.SortStableFunc(worst, func(a, b report.Incident) int { return a.From.Compare(b.From) })
	return worst
}

// incidentSpans are the worst of an upstream's or, if u is nil, of all.
func incidentSpans(r *report.Report, u *report.Utilization) (spans []Span) {
	own := slices.DeleteFunc(slices.Clone(r.Incidents), func(in report.Incident) bool {
		return u != nil && in.Upstream != u.Upstream
	})
	for _, in := range worstOf(own, maxMarks) {
		spans = append(spans, Span{
			From:     float64(in.From.Unix()),
			To:       float64(in.To.Unix()),
			Kind:     in.Kind,
			Detail:   unit.Plain(in.From.In(r.Zone).Format("At 15:04, ") + incidentText(r, in)),
			Requests: in.RequestsQuery,
		})
	}
	return spans
}

func incidentText(r *report.Report, in report.Incident) string {
	what := strings.ReplaceAll(in.Kind, "_", " ") + r.On(in.Upstream)
	return what + " for " + unit.Duration(in.To.Sub(in.From).Seconds()) + ": " + in.Message + "."
}

func listIncidents(r *report.Report, incidents []report.Incident) (items []Item) {
	for _, in := range incidents {
		item := Item{Tag: unit.Time(in.From, r.Zone), Text: incidentText(r, in)}
		if in.RequestsQuery != "" {
			item.Requests, _ = url.ParseQuery(in.RequestsQuery) // the report encoded it
		}
		items = append(items, item)
	}
	return items
}
