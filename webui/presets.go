package webui

import (
	"fmt"
	"net/http"

	"github.com/gofiber/fiber/v2"

	"tacho/report"
	"tacho/report/view"
)

// maxPresets is the most that the page of presets lists.
const maxPresets = 200

func (s *Server) routePresets() {
	s.addPage(pageRoute{Path: "presets", Tab: "presets", Title: "Presets", Timed: true}, s.presets)
	s.addPage(pageRoute{Path: "preset", Tab: "presets", Title: "Preset", Timed: true, Keys: []string{"id"}}, s.preset)
}

func (s *Server) presets(v *visit) error {
	return s.showReport(v, "Presets", "presets", func(r *report.Report) []part {
		table := view.Presets(r, maxPresets)
		table.Title = ""
		return []part{v.sections(table, view.Breaker(r, 12), view.Latency(r), view.Thinking(r))}
	})
}

// presetIn finds the preset whose id a parameter gave.
func presetIn(r *report.Report, key, id string) (*report.Preset, error) {
	p := r.Preset(id)
	if p == nil {
		message := fmt.Sprintf("%s: no preset has the id %q in this period and filter", key, id)
		return nil, fiber.NewError(http.StatusNotFound, message)
	}
	return p, nil
}

func (s *Server) preset(v *visit) error {
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	p, err := presetIn(r, "id", v.query.Get("id"))
	if err != nil {
		return err
	}
	return s.show(v, page{Title: p.Label, Tab: "presets", Report: r}, v.sections(view.Preset(r, p)...))
}
