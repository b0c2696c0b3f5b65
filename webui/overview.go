package webui

import (
	"tacho/report"
	"tacho/report/view"
)

func (s *Server) routeOverview() {
	s.addPage(pageRoute{Title: "Overview", Timed: true}, s.overview)
	s.addPage(pageRoute{Path: "who", Tab: "who", Title: "Who", Timed: true, Keys: []string{"rows"}}, s.who)
}

// An onward link ends a section of which another page has more.
type onward struct{ Link, Text string }

func (s *Server) overview(v *visit) error {
	return s.showReport(v, "Overview", "", func(r *report.Report) []part {
		parts := []part{
			v.answer(view.Trouble(r)),
			v.sections(view.Verdict(r), view.Findings(r, ""), view.Hosts(r)),
			partial(s, "then", ""),
			v.sections(view.Heaviest(r)),
			partial(s, "onward", onward{
				Link: link("who", v.scope()),
				Text: "Clients and people over time, what each suffered, and cost",
			}),
		}
		for _, u := range charted(r) {
			parts = append(parts, v.sections(view.OverTime(r, u)), partial(s, "week", heatmapOf(r, u)))
		}
		return append(parts, v.sections(view.Incidents(r), view.Comparisons(r), view.Notes(r), view.NotMeasured(r)))
	})
}

// charted are the upstreams that get charts of their own. Nil stands for all of a fleet together.
func charted(r *report.Report) (upstreams []*report.Utilization) {
	if view.Fleet(r) {
		return []*report.Utilization{nil}
	}
	for i := range r.Utilization {
		upstreams = append(upstreams, &r.Utilization[i])
	}
	return upstreams
}
