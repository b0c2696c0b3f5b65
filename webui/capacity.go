package webui

import (
	"tacho/report"
	"tacho/report/view"
)

func (s *Server) routePlanning() {
	s.app.Get("/capacity", s.filtered(s.capacity))
}

func (s *Server) capacity(v *visit) error {
	return s.showReport(v, "Capacity", "capacity", func(r *report.Report) []part {
		parts := []part{v.sections(view.Room(r))}
		for i := range r.Utilization {
			u := &r.Utilization[i]
			curves := view.Curves(r, u)
			if len(curves) == 0 {
				parts = append(parts, partial(s, "calibrate", inShell(u.Address, "URL")))
			}
			parts = append(parts, v.sections(append(curves, view.Hardware(r, u))...))
		}
		return append(parts, v.sections(view.WhatIf(r, true), view.Environment(r)))
	})
}
