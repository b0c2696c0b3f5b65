package webui

import (
	"slices"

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
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	if r.Totals.Requests == 0 {
		return s.show(v, page{Report: r}, s.overviewWithoutRequests(v, r)...)
	}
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
	parts = append(parts, v.sections(view.Incidents(r), view.Comparisons(r)))
	if len(r.Comparisons) > 0 {
		parts = append(parts, partial(s, "sides", link("changes", v.scope())))
	}
	parts = append(parts, v.sections(view.Notes(r), view.NotMeasured(r)))
	return s.show(v, page{Report: r}, parts...)
}

// overviewWithoutRequests has what is known all the same, such as traffic that bypasses tacho, or a silent host.
func (s *Server) overviewWithoutRequests(v *visit, r *report.Report) []part {
	answer := cannotTell("whether anything is wrong")
	pressing := func(f report.Finding) bool { return f.Severity == report.High || f.Severity == report.Medium }
	silent := func(h report.Host) bool { return h.Silent }
	if slices.ContainsFunc(r.Findings, pressing) || slices.ContainsFunc(r.Hosts, silent) {
		answer = view.Trouble(r)
	}
	parts := []part{v.answer(answer)}
	if len(r.Findings)+len(r.Ignored) > 0 {
		parts = append(parts, v.sections(view.Findings(r, "")))
	}
	return append(parts, s.welcome(r), v.sections(view.Hosts(r)), v.sections(view.Calibrations(r)...))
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
