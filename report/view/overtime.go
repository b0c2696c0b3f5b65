package view

import (
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// OverTime charts one upstream's period.
func OverTime(r *report.Report, u *report.Utilization) Section {
	s := Section{Title: join(" ", "Over time", OnUpstream(r, u)), Class: "charts"}
	t := u.Timeline
	over := func(title, unit string, series ...Series) Chart {
		c := Chart{Title: title, Unit: unit, Series: series, Marks: marks(r, u.Upstream)}
		c.setTimeAxis(r, t)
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
