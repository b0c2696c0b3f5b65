package webui

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/gofiber/fiber/v2"

	"tacho/report"
	"tacho/report/view"
)

const (
	// The page of presets lists at most maxPresets, and draws the first few.
	maxPresets   = 200
	drawnPresets = 4
)

func (s *Server) routePresets() {
	all := pageRoute{Path: "presets", Tab: "presets", Title: "Presets", Timed: true, Keys: []string{"view"}}
	s.addPage(all, s.presets)
	s.addPage(pageRoute{Path: "preset", Tab: "presets", Title: "Preset", Timed: true, Keys: []string{"id"}}, s.preset)
}

// A segment is one of a page's views.
type segment struct {
	Label, Link string
	Current     bool
}

func presetViews(query url.Values) []segment {
	of := func(key, label string) segment {
		return segment{Label: label, Link: link("presets", query, "view", key), Current: key == query.Get("view")}
	}
	return []segment{of("", "Caps"), of("latency", "Latency"), of("thinking", "Thinking")}
}

func (s *Server) presets(v *visit) error {
	if err := v.oneOf("view", []string{"latency", "thinking"}); err != nil {
		return err
	}
	return s.showReport(v, "whether the caps fit the answers", func(r *report.Report) []part {
		var sections []view.Section
		switch v.query.Get("view") {
		case "latency":
			sections = []view.Section{view.LatencyAnswer(r), view.Latency(r)}
		case "thinking":
			sections = view.ThinkingByPreset(r, maxPresets)
		default:
			table := view.Presets(r, maxPresets)
			table.Title = ""
			sections = []view.Section{view.PresetsAnswer(r), table, view.Lengths(r, drawnPresets), view.Breaker(r, 12)}
		}
		return []part{v.sections(sections[0]), partial(s, "views", presetViews(v.query)), v.sections(sections[1:]...)}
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
	id := v.query.Get("id")
	if p := r.Preset(id); p != nil {
		return s.show(v, page{Title: p.Label, Report: r}, v.sections(view.Preset(r, p)...))
	}
	// A period or filter that leaves a preset out is no error. A link with neither leads nowhere.
	if len(v.scope()) == 0 {
		v.Status(http.StatusNotFound)
	}
	others := view.Presets(r, maxPresets)
	others.Title = "Presets that had some"
	absent := fmt.Sprintf("The preset %q had no requests in this period and filter. Choose a longer period above.", id)
	return s.show(v, page{Title: id, Report: r}, v.answer(absent), v.sections(others))
}
