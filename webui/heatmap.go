package webui

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

// A heatmap is the load by weekday and hour.
type heatmap struct {
	On, Peak string
	Filtered bool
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

// heatmapOf is of the requests that pass the filter, on one upstream or, if u is nil, on all.
func heatmapOf(r *report.Report, u *report.Utilization) heatmap {
	whole := view.TimelineOf(r, u)
	week := cmp.Or(whole.Filtered, whole).Week
	speed := func(tokS report.Figure) string { return unit.About(view.Estimated(r, u), unit.Number(tokS, "tok/s")) }
	var peak report.Figure
	for _, day := range week {
		for _, hour := range day {
			peak = record.Max(peak, hour)
		}
	}
	h := heatmap{On: view.OnUpstream(r, u), Peak: speed(peak), Filtered: whole.Filtered != nil}
	for d, day := range week {
		h.Days[d].Name = time.Weekday((d + 1) % 7).String()[:3]
		for hour, tokS := range day {
			cell := heatCell{Step: "none", Text: "not observed"}
			if tokS.Known {
				step := math.Ceil(5 * tokS.V / max(peak.V, 1e-9))
				cell = heatCell{Step: fmt.Sprint(step), Text: speed(tokS)}
			}
			h.Days[d].Hours[hour] = cell
		}
	}
	return h
}
