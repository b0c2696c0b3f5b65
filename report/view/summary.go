package view

import (
	"strings"

	"tacho/report"
	"tacho/report/unit"
)

// Summary is the verdict and the findings as unwrapped lines, for a chat message.
func Summary(r *report.Report) string {
	lines := []string{Subtitle(r)}
	sections := headline(r)
	if r.Totals.Requests == 0 && r.Period.ObservedS == 0 && r.Filter == (report.Filter{}) {
		// Its sender is a running serve, which needs no telling how to start.
		sections[0].Blocks = []Block{{Text: noTraffic(r)}}
	}
	for _, s := range sections {
		for _, b := range s.Blocks {
			for _, f := range b.Facts {
				lines = append(lines, f.Label+": "+join(" ", f.Value, f.was())+" · "+f.Detail)
			}
			for _, item := range b.Items {
				lines = append(lines, "• "+item.Tag+": "+item.Text)
			}
			lines = append(lines, b.Text)
		}
	}
	for i := range lines {
		lines[i] = unit.Plain(lines[i])
	}
	return strings.TrimSpace(join("\n", lines...))
}
