package view

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

//go:embed chart.html
var chartLayout string

//go:embed chart.css
var chartStyle string

// The plot's box inside a drawing that is 190 high. It is stretched to any width, and its labels are not.
const (
	plotWidth  = 426.0
	plotTop    = 18.0
	plotBottom = 156.0
)

// A drawing is a chart in SVG's coordinates. A file that is mailed or printed
// can run no script, so it cannot use the web UI's chart library.
type drawing struct {
	Paths                 []path
	XTicks, YTicks, Marks []label
}

type path struct {
	Style Style
	D     string
}

type label struct {
	At   float64
	Text string
}

// labelAt places a label along the plot, in percent of its width.
func labelAt(x float64, text string) label { return label{At: tenths(100 * x / plotWidth), Text: text} }

// roundStep returns 1, 2 or 5 times a power of ten that cuts size into at most n parts.
func roundStep(size, n float64) float64 {
	step := math.Pow(10, math.Floor(math.Log10(size/n)))
	for _, factor := range []float64{1, 2, 5} {
		if size/(step*factor) <= n {
			return step * factor
		}
	}
	return step * 10
}

func draw(c *Chart) drawing {
	if c.LogTicks != nil {
		return drawAgainstLoad(c)
	}
	series := stacked(c.Series)
	var top float64
	for _, s := range series {
		for _, v := range s.Values {
			top = max(top, v.V)
		}
	}
	step := roundStep(max(top, 1e-3), 4)
	top = max(math.Ceil(top/step), 1) * step
	width := 1.0
	if len(c.X) > 1 {
		width = c.X[1] - c.X[0]
	}
	from := c.X[0] - width/2
	to := c.X[len(c.X)-1] + width/2
	x := func(v float64) float64 { return tenths((min(max(v, from), to) - from) / (to - from) * plotWidth) }
	y := func(v float64) float64 { return tenths(plotBottom - v/top*(plotBottom-plotTop)) }

	var d drawing
	for v := 0.0; v <= top*1.001; v += step {
		d.YTicks = append(d.YTicks, label{At: y(v), Text: unit.Number(record.Some(v), "")})
	}
	labels := func(marks []Mark) (list []label) {
		for _, m := range marks {
			if from <= m.X && m.X <= to {
				list = append(list, labelAt(x(m.X), m.Label))
			}
		}
		return list
	}
	d.XTicks = labels(c.xTicks(to))
	d.Marks = labels(c.Marks)
	for _, span := range c.Spans {
		left := x(span.From)
		outline := fmt.Sprintf("M%g %gV%gH%gV%[2]gZ", left, plotBottom, plotTop, max(x(span.To), left+1))
		d.Paths = append(d.Paths, path{Style: Style("span " + span.Kind), D: outline})
	}
	for _, s := range series {
		var b strings.Builder
		for i, v := range s.Values {
			left := x(c.X[i] - width/2)
			right := x(c.X[i] + width/2)
			switch {
			case !v.Known:
			case s.Style.fills():
				fmt.Fprintf(&b, "M%g %gV%gH%gV%[2]g", left, plotBottom, min(y(v.V), plotBottom-0.8), right)
			case s.Style != dots && i > 0 && s.Values[i-1].Known:
				fmt.Fprintf(&b, "L%g %g", x(c.X[i]), y(v.V))
			default:
				fmt.Fprintf(&b, "M%g %gh.1", x(c.X[i]), y(v.V))
			}
		}
		d.Paths = append(d.Paths, path{Style: s.Style, D: b.String()})
	}
	return d
}

func (s Style) fills() bool {
	return s == bars || s == badBars || s == area || s == backdrop || s.stacks()
}

// stacked raises each layer by those before it. The highest comes first, so that the lower are drawn over it.
func stacked(series []Series) (out []Series) {
	var below []report.Figure
	for _, s := range series {
		if !s.Style.stacks() {
			out = append(out, s)
			continue
		}
		s.Values = slices.Clone(s.Values)
		for i := range below {
			s.Values[i].V += below[i].V
		}
		below = s.Values
		out = slices.Insert(out, 0, s)
	}
	return out
}

func (c *Chart) xTicks(to float64) (ticks []Mark) {
	if c.XLabel == "" {
		return c.Ticks
	}
	step := roundStep(to, 6)
	for v := 0.0; v <= to; v += step {
		ticks = append(ticks, Mark{X: v, Label: unit.Number(record.Some(v), "")})
	}
	return ticks
}
