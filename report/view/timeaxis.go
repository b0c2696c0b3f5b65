package view

import (
	"math"
	"time"

	"tacho/report"
)

// setTimeAxis gives c a point for each of t's steps.
func (c *Chart) setTimeAxis(r *report.Report, t *report.Timeline) {
	edge := func(i int) time.Time {
		return time.Unix(t.Start.Unix()+int64(i)*int64(t.Step.Seconds()), 0).In(r.Zone)
	}
	steps := len(t.TokS)
	for i := range steps {
		c.X = append(c.X, float64(edge(i).Unix())+t.Step.Seconds()/2)
		c.Names = append(c.Names, stepName(edge(i), edge(i+1)))
		c.Edges = append(c.Edges, edge(i).Format(time.RFC3339))
	}
	c.Edges = append(c.Edges, edge(steps).Format(time.RFC3339))
	c.Ticks = timeTicks(edge(0), edge(steps))
	_, c.ZoneOffset = r.Period.To.In(r.Zone).Zone()
}

// stepName gives the zone too, as an hour comes twice when the clocks go back.
func stepName(from, to time.Time) string {
	start := "Mon Jan 2 15:04"
	end := "15:04 MST"
	switch length := to.Sub(from); {
	case length < time.Minute:
		start += ":05"
		end = "15:04:05 MST"
	case length >= 24*time.Hour:
		end = "Jan 2 15:04 MST, 2006"
	}
	if from.Format("MST") != to.Format("MST") {
		start += " MST"
	}
	return from.Format(start) + "–" + to.Format(end)
}

// maxTicks is as many as fit on a phone. The half leaves a week its days, though its steps reach past it.
const maxTicks = 7.5

// timeTicks returns round times in from's zone, evenly spaced by its clocks and calendar.
func timeTicks(from, to time.Time) []Mark {
	const minute, day = 60, 24 * 3600
	least := float64(to.Unix()-from.Unix()) / maxTicks
	// Seconds make a label half as long again.
	for _, seconds := range []int{10, 30} {
		if float64(seconds) >= 1.5*least {
			return clockTicks(from, to, seconds, "15:04:05")
		}
	}
	for _, minutes := range []int{1, 5, 10, 15, 30, 60, 2 * 60, 3 * 60, 6 * 60, 12 * 60} {
		if float64(minutes*minute) >= least {
			return clockTicks(from, to, minutes*minute, "15:04")
		}
	}
	year, month, date := from.Date()
	for _, days := range []int{1, 2, 7, 14} {
		if float64(days*day) >= least {
			return calendarTicks(to, "Jan 2", func(i int) time.Time {
				return time.Date(year, month, date+1+i*days, 0, 0, 0, 0, from.Location())
			})
		}
	}
	months := int(math.Ceil(1.4 * least / (30 * day)))
	return calendarTicks(to, "Jan 2006", func(i int) time.Time {
		return time.Date(year, month+time.Month(1+i*months), 1, 0, 0, 0, 0, from.Location())
	})
}

// clockTicks looks at the clocks as time passes, since they may skip an hour or repeat one.
func clockTicks(from, to time.Time, seconds int, layout string) (ticks []Mark) {
	stride := min(time.Duration(seconds)*time.Second, 5*time.Minute)
	for at := from.Truncate(stride); !at.After(to); at = at.Add(stride) {
		sinceMidnight := 3600*at.Hour() + 60*at.Minute() + at.Second()
		if at.Before(from) || sinceMidnight%seconds != 0 {
			continue
		}
		tick := Mark{X: float64(at.Unix()), Label: at.Format(layout)}
		if sinceMidnight == 0 {
			tick.Label = at.Format("Jan 2")
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

func calendarTicks(to time.Time, layout string, midnight func(i int) time.Time) (ticks []Mark) {
	for i := 0; !midnight(i).After(to); i++ {
		// Where the clocks skip midnight, it reads as 23:00 of the day before.
		noon := midnight(i).Add(12 * time.Hour)
		ticks = append(ticks, Mark{X: float64(midnight(i).Unix()), Label: noon.Format(layout)})
	}
	return ticks
}
