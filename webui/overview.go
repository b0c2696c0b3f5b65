package webui

import (
	"tacho/report"
	"tacho/report/view"
)

func (s *Server) routeOverview() {
	s.app.Get("/", s.filtered(s.overview))
}

func (s *Server) overview(v *visit) error {
	return s.showReport(v, "Overview", "", func(r *report.Report) []part {
		parts := []part{v.sections(view.Verdict(r), view.Findings(r, ""), view.Hosts(r))}
		parts = append(parts, v.sections(view.Incidents(r), view.Comparisons(r)))
		for i := range r.Utilization {
			u := &r.Utilization[i]
			parts = append(parts, v.sections(view.OverTime(r, u)), partial(s, "week", heatmapOf(r, u)))
		}
		parts = append(parts, v.sections(view.Who(r), view.Prefixes(r), view.Cost(r)))
		return append(parts, v.sections(view.Notes(r), view.NotMeasured(r)))
	})
}
