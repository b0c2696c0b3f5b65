package report

import (
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
)

// A Timeline is an upstream's figures in equal steps of time, for charts. A step
// in which tacho did not run is unknown throughout.
type Timeline struct {
	Start time.Time
	Step  time.Duration

	TokS, Concurrency, PowerW []Figure
	// MedianMS and P95MS are the latencies of the requests that started in a step.
	MedianMS, P95MS []Figure
	// Week is the mean tok/s in each local hour of each weekday, Monday first.
	Week [7][24]Figure
}

func newTimeline(m *summary.Machine) *Timeline {
	t := &Timeline{Start: m.Timeline.Start, Step: m.Timeline.Width}
	for _, step := range m.Timeline.Steps {
		t.TokS = append(t.TokS, figure.Round(step.TokS))
		t.Concurrency = append(t.Concurrency, figure.Round(step.Concurrency))
		t.MedianMS = append(t.MedianMS, figure.Round(step.MedianMS))
		t.P95MS = append(t.P95MS, figure.Round(step.P95MS))
		if m.Energy.GPUs > 0 {
			t.PowerW = append(t.PowerW, figure.Round(step.PowerW))
		}
	}
	for day, hours := range m.Timeline.Week {
		for hour, tokS := range hours {
			t.Week[day][hour] = figure.Round(tokS)
		}
	}
	return t
}
