package report

import (
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
)

// A Timeline is the figures of an upstream, or of all together, in equal steps of time, for charts. A step
// in which tacho did not run is unknown throughout.
type Timeline struct {
	Start time.Time
	Step  time.Duration

	// These are of all traffic, whatever the filter's client, user, model and conversation.
	TokS, Concurrency, PowerW []Figure
	// MedianMS and P95MS are the latencies of the requests that started in a step, and pass the filter.
	MedianMS, P95MS []Figure
	// Week is the mean tok/s in each local hour of each weekday, Monday first.
	Week [7][24]Figure

	// Filtered has the parts of TokS, Concurrency and Week that pass the filter. It is nil if all does.
	Filtered *Timeline
	// Clients and Users are the heaviest, and then the rest together. Only the report's own timeline has them.
	Clients, Users []Layer
}

// A Layer is a client's or a person's share of the servers' observed time, in each step of a [Timeline].
type Layer struct {
	Name   string
	Shares []Figure
}

// MaxLayers is how many clients or people have a layer of their own. More colours could not be told apart.
const MaxLayers = 6

func newLayer(l summary.Layer) Layer {
	return Layer{Name: l.Name, Shares: listOf(l.Shares, figure.Share)}
}

func newTimeline(from *summary.Timeline, filtered bool) *Timeline {
	each := func(of func(summary.Step) summary.Value) []Figure {
		return listOf(from.Steps, func(s summary.Step) Figure { return figure.Round(of(s)) })
	}
	t := &Timeline{
		Start:       from.Start,
		Step:        from.Width,
		TokS:        each(func(s summary.Step) summary.Value { return s.TokS }),
		Concurrency: each(func(s summary.Step) summary.Value { return s.Concurrency }),
		PowerW:      each(func(s summary.Step) summary.Value { return s.PowerW }),
		MedianMS:    each(func(s summary.Step) summary.Value { return s.MedianMS }),
		P95MS:       each(func(s summary.Step) summary.Value { return s.P95MS }),
		Week:        roundWeek(from.Week),
	}
	if filtered {
		t.Filtered = &Timeline{
			Start:       from.Start,
			Step:        from.Width,
			TokS:        each(func(s summary.Step) summary.Value { return s.FilteredTokS }),
			Concurrency: each(func(s summary.Step) summary.Value { return s.FilteredConcurrency }),
			Week:        roundWeek(from.FilteredWeek),
		}
	}
	return t
}

func roundWeek(week [7][24]summary.Value) [7][24]Figure {
	for day, hours := range week {
		for hour, tokS := range hours {
			week[day][hour] = figure.Round(tokS)
		}
	}
	return week
}
