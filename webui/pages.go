package webui

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

// maxPresets is the most that the page of presets lists.
const maxPresets = 200

// showReport shows a page made of the report, or says how to get traffic into it.
func (s *Server) showReport(v *visit, title, tab string, parts func(*report.Report) []part) error {
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	p := page{Title: title, Tab: tab, Report: r}
	if r.Totals.Requests > 0 || tab == "capacity" && len(r.Utilization) > 0 {
		return s.show(v, p, parts(r)...)
	}
	model := "MODEL"
	if len(r.Environment) > 0 && r.Environment[0].Values[record.TraitModel] != nil {
		model = inShell(*r.Environment[0].Values[record.TraitModel], model)
	}
	empty := welcome{
		Filtered:  r.Filter != report.Filter{},
		Unmatched: unmatched(r),
		BaseURLs:  s.opts.BaseURLs,
		Model:     model,
	}
	var shown []part
	if tab == "" && len(r.Findings)+len(r.Ignored) > 0 {
		// Traffic that bypasses tacho, for one, is found without any request.
		shown = append(shown, v.sections(view.Findings(r, "")))
	}
	shown = append(shown, partial(s, "empty", empty), v.sections(view.Hosts(r)), v.sections(view.Calibrations(r)...))
	return s.show(v, p, shown...)
}

// A welcome stands in for a report that has no requests.
type welcome struct {
	Filtered  bool
	Unmatched []string
	BaseURLs  []string
	Model     string
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// inShell returns text if it is safe in a command that will be pasted.
func inShell(text, placeholder string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return placeholder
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

// A heatmap is an upstream's load by weekday and hour.
type heatmap struct {
	On, Peak string
	Days     [7]heatRow
}

type heatRow struct {
	Name  string
	Hours [24]heatCell
}

type heatCell struct {
	// Step runs from 0 to 5; it is "none" for an hour that was not observed.
	Step, Text string
}

func heatmapOf(r *report.Report, u *report.Utilization) heatmap {
	var peak report.Figure
	for _, day := range u.Timeline.Week {
		for _, hour := range day {
			peak = record.Max(peak, hour)
		}
	}
	h := heatmap{On: view.OnUpstream(r, u), Peak: unit.About(u.Estimated, unit.Number(peak, "tok/s"))}
	for d, day := range u.Timeline.Week {
		h.Days[d].Name = time.Weekday((d + 1) % 7).String()[:3]
		for hour, tokS := range day {
			cell := heatCell{"none", "not observed"}
			if tokS.Known {
				step := math.Ceil(5 * tokS.V / max(peak.V, 1e-9))
				cell = heatCell{Step: fmt.Sprint(step), Text: unit.About(u.Estimated, unit.Number(tokS, "tok/s"))}
			}
			h.Days[d].Hours[hour] = cell
		}
	}
	return h
}
