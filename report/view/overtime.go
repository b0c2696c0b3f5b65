package view

import (
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// OverTime charts one upstream's period or, if u is nil, that of all together.
func OverTime(r *report.Report, u *report.Utilization) Section {
	s := Section{Title: join(" ", "Over time", OnUpstream(r, u)), Class: "charts"}
	t := TimelineOf(r, u)
	frame := Chart{Marks: marks(r, u), Spans: incidentSpans(r, u)}
	frame.setTimeAxis(r, t)
	add := func(title, unit string, series ...Series) {
		c := frame
		c.Title = title
		c.Unit = unit
		c.Series = series
		s.chart(c)
	}
	load := func(name string, of func(*report.Timeline) []report.Figure) []Series {
		if t.Filtered == nil {
			return []Series{{Name: name, Style: area, Values: of(t)}}
		}
		return []Series{
			{Name: "All traffic", Style: backdrop, Values: of(t)},
			{Name: name + ", filtered", Style: area, Values: of(t.Filtered)},
		}
	}
	tokS := load(unit.About(Estimated(r, u), "Generated"), func(t *report.Timeline) []report.Figure { return t.TokS })
	if u != nil && len(u.Models) > 0 {
		tokS = append(tokS, Series{
			Name:   join(" of ", "Capability", when(len(u.Models) > 1, u.Models[0].Model)),
			Style:  dashed,
			Values: slices.Repeat([]report.Figure{u.Models[0].TokS}, len(t.TokS)),
		})
	}
	add("Throughput", "tok/s", tokS...)
	add("Requests in flight", "", load("Mean", func(t *report.Timeline) []report.Figure { return t.Concurrency })...)
	power := Series{Name: "Mean", Style: area, Values: t.PowerW}
	if t.Filtered != nil {
		power.Name = "All traffic; power cannot be filtered"
		power.Style = backdrop
	}
	add("GPU power", "W", power)
	add("Latency", "s",
		Series{Name: "Median", Style: line, Values: seconds(t.MedianMS)},
		Series{Name: "p95", Style: dots, Values: seconds(t.P95MS)})
	s.text(when(len(s.Blocks) > 0, join(" ",
		"Each point is "+unit.Duration(t.Step.Seconds())+".",
		"Latency has none where no request succeeded; a gap in throughput is time that tacho did not observe.",
		frame.legend(),
		when(u == nil, "Filter by an upstream for its own charts, with its capability and power."))))
	return s
}

// TimelineOf returns an upstream's or, if u is nil, that of all together.
func TimelineOf(r *report.Report, u *report.Utilization) *report.Timeline {
	if u == nil {
		return r.Timeline
	}
	return u.Timeline
}

// Estimated reports whether an upstream's tokens rest on estimates or, if u is nil, any upstream's.
func Estimated(r *report.Report, u *report.Utilization) bool {
	if u == nil {
		return slices.ContainsFunc(r.Utilization, func(u report.Utilization) bool { return u.Estimated })
	}
	return u.Estimated
}

const incidentsRule = "Shaded stretches are incidents."

// legend explains the marks and spans that c has.
func (c *Chart) legend() string {
	marked := func(label string) bool {
		return slices.ContainsFunc(c.Marks, func(m Mark) bool { return m.Label == label })
	}
	return join(" ",
		when(len(c.Spans) > 0, incidentsRule),
		when(marked("N"), "N marks a note."),
		when(marked("E"), "E marks a change of environment."))
}

func seconds(ms []report.Figure) []report.Figure { return scaled(ms, 1e-3) }

func scaled(values []report.Figure, factor float64) []report.Figure {
	out := slices.Clone(values)
	for i := range out {
		out[i].V = unit.Round(out[i].V*factor, 12)
	}
	return out
}

// maxMarks is the most marks, or spans, that a chart can show.
const maxMarks = 50

func marks(r *report.Report, u *report.Utilization) []Mark {
	list := []Mark{}
	for _, n := range r.Notes {
		list = append(list, Mark{X: float64(n.At.Unix()), Label: "N", Detail: unit.Plain(n.Text)})
	}
	for _, c := range r.Changes {
		if u == nil || c.Upstream == u.Upstream {
			list = append(list, Mark{X: float64(c.At.Unix()), Label: "E", Detail: unit.Plain(changeText(r, c))})
		}
	}
	return list[max(len(list)-maxMarks, 0):]
}
