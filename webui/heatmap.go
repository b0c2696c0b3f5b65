package webui

import (
	"fmt"
	"math"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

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
