package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// These styles are those of a chart of waits against load.
const (
	median       Style = "median"
	peak         Style = "peak"
	band         Style = "band"
	extrapolated Style = "extrapolated"
	overloaded   Style = "overloaded"
)

func (f forecast) charts() Section {
	s := Section{Title: "Waits against load on " + f.name, Class: "charts"}
	if len(f.Scenarios) < 2 {
		return s
	}
	for _, w := range waits(f.Outlook) {
		s.chart(f.chart(w))
	}
	s.text("The axis is logarithmic. The median and p95 are the whole period's, shaded with their ranges. " +
		"The target is for the busiest hour's p95.")
	return s
}

func (f forecast) chart(w wait) Chart {
	c := Chart{Title: f.heading(w), Unit: "s", XLabel: "× " + f.traffic(), Marks: []Mark{}}
	for _, s := range f.Scenarios {
		c.X = append(c.X, s.Scale)
	}
	each := func(ms func(report.Scenario) report.Figure) (values []report.Figure) {
		for _, s := range f.Scenarios {
			values = append(values, ms(s))
		}
		return seconds(values)
	}
	estimates := func(name string, style Style, of func(report.Scenario) report.Estimate) Series {
		return Series{
			Name:   name,
			Style:  style,
			Values: each(func(s report.Scenario) report.Figure { return of(s).Value }),
			Low:    each(func(s report.Scenario) report.Figure { return of(s).Low }),
			High:   each(func(s report.Scenario) report.Figure { return of(s).High }),
		}
	}
	flagged := func(name string, style Style, holds func(report.Scenario) bool) Series {
		return Series{Name: name, Style: style, Values: each(func(s report.Scenario) report.Figure {
			p95 := w.of(s).P95.Value
			return report.Figure{V: p95.V, Known: p95.Known && holds(s)}
		})}
	}
	c.Series = []Series{
		estimates("p95", line, func(s report.Scenario) report.Estimate { return w.of(s).P95 }),
		estimates("Median", median, func(s report.Scenario) report.Estimate { return w.of(s).P50 }),
		{Name: "Busiest hour's p95", Style: peak, Values: each(w.busiest)},
		{Name: "Target", Style: dashed, Values: each(func(report.Scenario) report.Figure { return w.target })},
		flagged("Extrapolated", extrapolated, func(s report.Scenario) bool { return s.Extrapolated }),
		flagged("Overloaded", overloaded, func(s report.Scenario) bool { return s.Overloaded }),
	}
	c.setLogAxis()
	if f.MaxScale.V > 0 && f.MaxScale.V < report.MaxScale {
		c.Marks = append(c.Marks, Mark{X: f.MaxScale.V, Label: "most: " + times(f.MaxScale)})
	}
	return c
}

// setLogAxis fits one to the series, as waits grow a hundredfold once a server is full.
func (c *Chart) setLogAxis() {
	if least, greatest := c.extent(); !math.IsInf(least, 1) {
		c.LogTicks = logTicks(least, greatest)
	}
}

func drawAgainstLoad(c *Chart) drawing {
	ticks := c.LogTicks
	bottom := ticks[0]
	top := ticks[len(ticks)-1]
	last := c.X[len(c.X)-1]
	x := func(v float64) float64 { return tenths(v / last * plotWidth) }
	y := func(v float64) float64 {
		return tenths(plotBottom - math.Log(max(v, bottom)/bottom)/math.Log(top/bottom)*(plotBottom-plotTop))
	}
	points := func(values []report.Figure) (list []string) {
		for i, v := range values {
			if v.Known {
				list = append(list, fmt.Sprintf("%g %g", x(c.X[i]), y(v.V)))
			}
		}
		return list
	}

	var d drawing
	for _, v := range ticks {
		d.YTicks = append(d.YTicks, label{At: y(v), Text: unit.Number(record.Some(v), "")})
	}
	for _, tick := range c.xTicks(last * 1.001) {
		d.XTicks = append(d.XTicks, labelAt(x(tick.X), tick.Label))
	}
	for _, m := range c.Marks {
		if m.X <= last {
			d.Marks = append(d.Marks, labelAt(x(m.X), m.Label))
		}
	}
	for _, s := range c.Series {
		back := points(s.Low)
		slices.Reverse(back)
		if outline := append(points(s.High), back...); len(outline) > 0 {
			d.Paths = append(d.Paths, path{Style: band, D: "M" + strings.Join(outline, "L") + "Z"})
		}
		steps := "M" + strings.Join(points(s.Values), "L")
		switch s.Style {
		case dashed:
			steps = fmt.Sprintf("M0 %gH%g", y(s.Values[0].V), plotWidth)
		case extrapolated, overloaded:
			steps = "M" + strings.Join(points(s.Values), "h.1M") + "h.1"
		}
		d.Paths = append(d.Paths, path{Style: s.Style, D: steps})
	}
	return d
}

// extent returns the least and the greatest that a logarithmic axis must hold, in seconds.
func (c *Chart) extent() (least, greatest float64) {
	const shortest = 0.001
	least = math.Inf(1)
	for _, s := range c.Series {
		for _, v := range slices.Concat(s.Values, s.Low, s.High) {
			if v.Known {
				least = min(least, max(v.V, shortest))
				greatest = max(greatest, v.V)
			}
		}
	}
	return least, max(greatest, 1.5*least)
}

// logTicks returns round numbers, from one at or below least to one at or above greatest.
func logTicks(least, greatest float64) (ticks []float64) {
	factors := []float64{1, 2, 5}
	if greatest/least > 50 {
		factors = factors[:1]
	}
	for power := int(math.Floor(math.Log10(least))); ; power++ {
		for _, factor := range factors {
			tick := factor * math.Pow10(power)
			if tick <= least {
				ticks = nil
			}
			ticks = append(ticks, tick)
			if tick >= greatest {
				return ticks
			}
		}
	}
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }
