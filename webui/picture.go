package webui

import (
	"math"
	"net/url"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

// queueColumns is the most that the server's queue is drawn with.
const queueColumns = 120

// A frame is the time that the picture shows: the request's, with a margin.
type frame struct{ interval.Interval }

func frameOf(r *record.Request) frame {
	own := interval.Of(r.Span())
	margin := own.Length()/8 + 1
	return frame{interval.Interval{From: own.From - margin, To: own.To + margin}}
}

// An extent is a piece of a bar, in percent of the picture's width.
type extent struct {
	Class       string
	From, Width float64
}

func percentOf(part, all int64) float64 {
	return math.Round(1e4*float64(part)/float64(max(all, 1))) / 100
}

func (f frame) extent(class string, v interval.Interval) extent {
	v = v.Within(f.Interval)
	return extent{Class: class, From: percentOf(v.From-f.From, f.Length()), Width: percentOf(v.Length(), f.Length())}
}

// extents are a request's wait and generation, or all of its time where those cannot be told apart.
func (f frame) extents(r *record.Request) []extent {
	all := interval.Of(r.Span())
	switch {
	case r.Starved():
		return []extent{f.extent("waited", all)}
	case !r.FirstTokenMS().Known:
		return []extent{f.extent("unseen", all)}
	}
	first := all.From + int64(1000*r.TTFTMS.V)
	return []extent{
		f.extent("waited", interval.Interval{From: all.From, To: first}),
		f.extent("ran", interval.Interval{From: first, To: all.To}),
	}
}

// A picture draws a request among its company.
type picture struct {
	Summary, Arrivals string
	During            extent
	Own               []extent
	Groups            []barGroup
	// Rest counts the clients that have no group.
	Rest       string
	Queue      []queueColumn
	QueueLabel string
	Ticks      []axisTick
}

type barGroup struct {
	Name, Detail string
	Bars         []bar
}

type bar struct {
	Link, Label string
	Extents     []extent
}

// A queueColumn's Top is in percent of its height too.
type queueColumn struct {
	extent
	Top, Height float64
}

type axisTick struct {
	At   float64
	Text string
}

func (c *company) picture(v *visit, r *record.Request) picture {
	f := frameOf(r)
	upstream := r.Kind().Upstream
	p := picture{
		Summary: c.summary(upstream),
		During:  f.extent("during", interval.Of(r.Span())),
		Own:     f.extents(r),
		Ticks:   f.ticks(interval.Of(r.Span())),
	}
	if c.requests > 0 {
		p.Arrivals = link("requests", pinned(url.Values{}, f.Span()), "upstream", upstream, "order", "asc")
	}
	for _, n := range c.neighbours[:min(len(c.neighbours), maxGroups)] {
		g := barGroup{Name: n.name, Detail: unit.Of(n.requests, "request") + " · " + c.shareOf(n)}
		if drawn := int64(len(n.sample)); drawn < n.requests {
			g.Detail += " · " + unit.Count(drawn) + " drawn, spread evenly"
		}
		for _, other := range n.sample {
			g.Bars = append(g.Bars, bar{
				Link:    link("request", v.scope(), "id", other.ID),
				Label:   barLabel(n.name, other, v.zone()),
				Extents: f.extents(other),
			})
		}
		p.Groups = append(p.Groups, g)
	}
	if more := len(c.neighbours) - maxGroups; more > 0 {
		p.Rest = "The requests of " + unit.Of(int64(more), "more client") + " are counted, but not drawn."
	}
	if peak := c.queuedDuring(record.AllTime()); peak.Known {
		p.QueueLabel = "up to " + unit.Tokens(peak) + " waiting"
		if peak.V == 0 {
			p.QueueLabel = "empty at each reading"
		}
		p.Queue = c.queue(f, peak.V)
	}
	return p
}

func barLabel(client string, r *record.Request, zone *time.Location) string {
	label := client + ", at " + r.StartedAt.In(zone).Format(time.TimeOnly) + ", took " + view.Took(r.LatencyMS)
	if r.FirstTokenMS().Known {
		label += ", of which it waited " + view.Took(r.TTFTMS)
	}
	return label
}

// queue joins the samples that are too narrow to see.
func (c *company) queue(f frame, peak int64) (columns []queueColumn) {
	for _, s := range c.samples {
		// The queue was read at the sample's end, and says nothing of a long quiet before it.
		held := interval.Of(s.Span)
		held.From = max(held.From, held.To-record.SampleEvery.Microseconds())
		column := queueColumn{extent: f.extent("queued", held), Height: percentOf(s.Waiting.V, peak)}
		if last := len(columns) - 1; last >= 0 && column.From-columns[last].From < 100.0/queueColumns {
			column.Width += column.From - columns[last].From
			column.From = columns[last].From
			column.Height = max(column.Height, columns[last].Height)
			columns = columns[:last]
		}
		column.Top = 100 - column.Height
		columns = append(columns, column)
	}
	return columns
}

// ticks count from the request's arrival, in round steps.
func (f frame) ticks(own interval.Interval) (ticks []axisTick) {
	const most = 4
	rough := max(float64(own.Length())/most, 1)
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	factors := []float64{1, 2, 5, 10}
	enough := slices.IndexFunc(factors, func(k float64) bool { return k == 10 || k*power >= rough })
	step := int64(power * factors[enough])
	ticks = []axisTick{{At: percentOf(own.From-f.From, f.Length()), Text: "0"}}
	for at := step; at <= own.Length(); at += step {
		text := view.Took(record.Some(float64(at) / 1000))
		ticks = append(ticks, axisTick{At: percentOf(own.From+at-f.From, f.Length()), Text: text})
	}
	return ticks
}
