package view

import (
	"slices"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Chart is some series over one axis. The HTML file draws it as SVG, and the web
// UI in the browser; text formats leave it out.
type Chart struct {
	Title string `json:"title"`
	// Unit is that of the values, and XLabel names the other axis. If it is empty,
	// X is in seconds since 1970.
	Unit   string    `json:"unit"`
	XLabel string    `json:"xLabel"`
	X      []float64 `json:"x"`
	// Names, if set, label the X values, which are then 0, 1, 2 and so on.
	Names  []string `json:"names"`
	Series []Series `json:"series"`
	Marks  []Mark   `json:"marks"`

	// ZoneOffset is zone's, in seconds, for a browser that is in another.
	ZoneOffset int `json:"zoneOffset"`

	zone *time.Location
	// againstLoad is set for a forecast's, whose X is unevenly spaced.
	againstLoad bool
}

// A Series is a value for each X. An unknown one leaves a gap.
type Series struct {
	Name   string          `json:"name"`
	Style  Style           `json:"style"`
	Values []report.Figure `json:"values"`
	// Unit, if set, gives it a scale of its own.
	Unit string `json:"unit"`

	// low and high are each value's range, in a chart against load.
	low, high []report.Figure
}

// A Style tells series apart by shape as well as by colour.
type Style string

const (
	area    Style = "area"
	line    Style = "line"
	dashed  Style = "dashed"
	dots    Style = "dots"
	bars    Style = "bars"
	badBars Style = "bad"
	// Only the web UI draws these.
	cloud Style = "cloud"
	shade Style = "shade"
)

// A Mark is a labelled upright line. Detail is what its short label stands for.
type Mark struct {
	X      float64 `json:"x"`
	Label  string  `json:"label"`
	Detail string  `json:"detail"`
}

func (s *Section) chart(c Chart) {
	c.Series = slices.DeleteFunc(c.Series, func(s Series) bool {
		return !slices.ContainsFunc(s.Values, func(v report.Figure) bool { return v.Known })
	})
	if len(c.Series) > 0 {
		s.Blocks = append(s.Blocks, Block{Chart: &c})
	}
}

// OverTime charts one upstream's period.
func OverTime(r *report.Report, u *report.Utilization) Section {
	s := Section{Title: join(" ", "Over time", OnUpstream(r, u)), Class: "charts"}
	t := u.Timeline
	over := func(title, unit string, series ...Series) Chart {
		c := Chart{Title: title, Unit: unit, Series: series, Marks: marks(r, u.Upstream), zone: r.Zone}
		_, c.ZoneOffset = r.Period.To.In(r.Zone).Zone()
		for i := range t.TokS {
			c.X = append(c.X, float64(t.Start.Add(time.Duration(i)*t.Step+t.Step/2).Unix()))
		}
		return c
	}
	throughput := over("Throughput", "tok/s", Series{
		Name:   unit.About(u.Estimated, "Generated"),
		Style:  area,
		Values: t.TokS,
	})
	if len(u.Models) > 0 {
		throughput.Series = append(throughput.Series, Series{
			Name:   join(" of ", "Capability", when(len(u.Models) > 1, u.Models[0].Model)),
			Style:  dashed,
			Values: slices.Repeat([]report.Figure{u.Models[0].TokS}, len(t.TokS)),
		})
	}
	s.chart(throughput)
	s.chart(over("Requests in flight", "", Series{Name: "Mean", Style: area, Values: t.Concurrency}))
	s.chart(over("GPU power", "W", Series{Name: "Mean", Style: area, Values: t.PowerW}))
	s.chart(over("Latency", "s",
		Series{Name: "Median", Style: line, Values: seconds(t.MedianMS)},
		Series{Name: "p95", Style: dots, Values: seconds(t.P95MS)}))
	s.text(when(len(s.Blocks) > 0,
		"Each point is "+unit.Duration(t.Step.Seconds())+". A gap is time when tacho was not running."+
			when(len(throughput.Marks) > 0, " N marks a note, and E a change of environment.")))
	return s
}

func seconds(ms []report.Figure) []report.Figure {
	out := slices.Clone(ms)
	for i := range out {
		out[i].V = unit.Round(out[i].V/1000, 12)
	}
	return out
}

func marks(r *report.Report, upstream string) []Mark {
	list := []Mark{}
	for _, n := range r.Notes {
		list = append(list, Mark{X: float64(n.At.Unix()), Label: "N", Detail: n.Text})
	}
	for _, c := range r.Changes {
		if c.Upstream == upstream {
			list = append(list, Mark{X: float64(c.At.Unix()), Label: "E", Detail: changeText(r, c)})
		}
	}
	return list[max(len(list)-50, 0):]
}

// histogram charts a preset's output lengths against its cap.
func histogram(p *report.Preset) Chart {
	h := p.Histogram()
	counts := func(bins []int64) (values []report.Figure) {
		for _, n := range bins {
			values = append(values, report.Figure{V: float64(n), Known: n > 0})
		}
		return values
	}
	c := Chart{
		Title:  "Output length",
		Unit:   "answers",
		XLabel: unit.About(p.Estimated, "tokens"),
		Marks:  []Mark{},
		Series: []Series{
			{Name: "Whole", Style: bars, Values: counts(h.Whole)},
			{Name: "Cut", Style: badBars, Values: counts(h.Cut)},
		},
	}
	for i := range h.Whole {
		c.X = append(c.X, (float64(i)+0.5)*float64(h.Width))
	}
	mark := func(label string, limit record.Opt[int64]) {
		if limit.Known && float64(limit.V) <= c.X[len(c.X)-1] {
			c.Marks = append(c.Marks, Mark{X: float64(limit.V), Label: label + unit.Tokens(limit)})
		} else if limit.Known {
			c.XLabel += " (" + label + unit.Tokens(limit) + " is far to the right)"
		}
	}
	mark("cap ", p.MaxTokens)
	mark("suggested "+when(p.LowerBound, "≥"), p.SuggestedMaxTokens)
	return c
}
