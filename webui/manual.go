package webui

import (
	"tacho/report"
	"tacho/report/view"
)

func (s *Server) routeManual() {
	s.addPage(pageRoute{Path: "findings", Tab: noTab, Title: "Findings"}, func(v *visit) error {
		manual := view.Manual()
		p := page{Subtitle: "What each means, what to change on each server, and how to check that it worked"}
		return s.show(v, p, v.sections(manual[0]), partial(s, "contents", report.Kinds()), v.sections(manual[1:]...))
	})
}
