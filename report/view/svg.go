package view

import (
	_ "embed"
	"fmt"
	"math"
	"strings"
	"time"

	"tacho/report/unit"
	"tacho/store/record"
)

//go:embed chart.html
var chartLayout string

//go:embed chart.css
var chartStyle string

// The plot's box inside a drawing of 480 × 190.
const (
	plotLeft   = 44.0
	plotRight  = 470.0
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
	if c.againstLoad {
		return drawAgainstLoad(c)
	}
	var top float64
	for _, s := range c.Series {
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
	x := func(v float64) float64 { return tenths(plotLeft + (v-from)/(to-from)*(plotRight-plotLeft)) }
	y := func(v float64) float64 { return tenths(plotBottom - v/top*(plotBottom-plotTop)) }

	var d drawing
	for v := 0.0; v <= top*1.001; v += step {
		d.YTicks = append(d.YTicks, label{At: y(v), Text: unit.Number(record.Some(v), "")})
	}
	for _, tick := range c.xTicks(from, to) {
		d.XTicks = append(d.XTicks, label{At: x(tick.At), Text: tick.Text})
	}
	for _, m := range c.Marks {
		if from <= m.X && m.X <= to {
			d.Marks = append(d.Marks, label{At: x(m.X), Text: m.Label})
		}
	}
	for _, s := range c.Series {
		var b strings.Builder
		for i, v := range s.Values {
			left := x(c.X[i] - width/2)
			right := x(c.X[i] + width/2)
			switch {
			case !v.Known:
			case s.Style == bars || s.Style == badBars || s.Style == area:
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

func (c *Chart) xTicks(from, to float64) (ticks []label) {
	if c.XLabel != "" {
		step := roundStep(to, 6)
		for v := 0.0; v <= to; v += step {
			ticks = append(ticks, label{At: v, Text: unit.Number(record.Some(v), "")})
		}
		return ticks
	}
	layout := "Jan 2"
	if to-from < 4*24*3600 {
		layout = "Mon 15:04"
	}
	for i := range 4 {
		at := from + (to-from)*(float64(i)+0.5)/4
		ticks = append(ticks, label{At: at, Text: time.Unix(int64(at), 0).In(c.zone).Format(layout)})
	}
	return ticks
}
