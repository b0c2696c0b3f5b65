package view

import (
	"fmt"
	"math"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Change is a comparison, laid out for the page that draws its intervals.
type Change struct {
	Answer, Subtitle string
	// Before and After are the times of the two sides.
	Before, After string
	Models        []ChangedModel
	// More is the number of models left out.
	More int
}

// A ChangedModel is one model on one upstream.
type ChangedModel struct {
	// Answer is empty where it is the page's own.
	Name, Answer string
	Groups       []ChangedGroup
	// Least and Most label the ends of the axis on which its intervals lie.
	Least, Most string
	Reasons     []Item
}

// A ChangedGroup is the figures that are compared in one way.
type ChangedGroup struct {
	Title   string
	Figures []ChangedFigure
}

// A ChangedFigure is one metric, before and after.
type ChangedFigure struct {
	Label                           string
	Verdict                         report.Verdict
	Before, After, Change, Interval string
	// Drawn is nil where there is no interval.
	Drawn *DrawnInterval
}

// A DrawnInterval has places on its axis, from 0 to 100. No change is at 50.
type DrawnInterval struct{ Low, At, High float64 }

// NewChange puts the models that got slower first.
func NewChange(r *report.CompareReport) Change {
	all := contrastsOf(r.Comparisons)
	slices.SortStableFunc(all, func(a, b contrast) int {
		order := []report.Verdict{report.Worse, report.Better, report.Same, report.Unknown}
		return slices.Index(order, a.metric(decodeMetric).Verdict) - slices.Index(order, b.metric(decodeMetric).Verdict)
	})
	at := unit.Time(r.At, r.Zone)
	shown := all[:min(len(all), maxRows)]
	change := Change{
		Answer:   "After " + at + when(r.Event != "", " ("+r.Event+")") + ", " + changeAnswer(all),
		Subtitle: subtitle(r.Period, r.Filter, r.Zone),
		Before:   unit.Time(r.Period.From, r.Zone) + " to " + at,
		After:    at + " to " + unit.Time(r.Period.To, r.Zone),
		More:     len(all) - len(shown),
	}
	for _, c := range shown {
		model := c.drawn()
		model.Answer = when(len(all) > 1, c.answer())
		if !slices.ContainsFunc(c.metrics, func(m report.Comparison) bool { return m.Before.Known }) {
			// Its reasons say all that a table of dashes would.
			model.Groups = nil
		}
		change.Models = append(change.Models, model)
	}
	return change
}

func changeAnswer(all []contrast) string {
	switch len(all) {
	case 0:
		return "tacho cannot tell what changed: the period has no request to compare."
	case 1:
		return all[0].answer()
	}
	clause := func(verdict report.Verdict, format string) string {
		var names []string
		for _, c := range all {
			if c.metric(decodeMetric).Verdict == verdict {
				names = append(names, c.name)
			}
		}
		// Those that did not change are no news, and their names would bury the rest.
		if len(names) > 1 && (verdict == report.Same || verdict == report.Unknown) {
			names = []string{fmt.Sprintf("%d of %d models", len(names), len(all))}
		}
		return when(len(names) > 0, fmt.Sprintf(format, some(names)))
	}
	return join("; ",
		clause(report.Worse, "decoding is slower for %s"),
		clause(report.Better, "decoding is faster for %s"),
		clause(report.Same, "decoding is as fast as before for %s"),
		clause(report.Unknown, "tacho cannot tell for %s")) + "."
}

func (c contrast) drawn() ChangedModel {
	reach := c.reach()
	// The axis is logarithmic, so that half and twice lie equally far out.
	place := func(change report.Figure) float64 {
		ratio := min(max(1+change.V, 1/reach), reach)
		return tenths(50 + 50*math.Log(ratio)/math.Log(reach))
	}
	model := ChangedModel{
		Name:    c.name,
		Least:   signed(record.Some(1/reach - 1)),
		Most:    signed(record.Some(reach - 1)),
		Reasons: c.reasons(),
	}
	for _, m := range c.metrics {
		style := styleOf(m.Metric)
		if n := len(model.Groups); n == 0 || model.Groups[n-1].Title != style.kind() {
			model.Groups = append(model.Groups, ChangedGroup{Title: style.kind()})
		}
		figure := ChangedFigure{
			Label:    style.label,
			Verdict:  m.Verdict,
			Before:   style.write(m.Before),
			After:    style.write(m.After),
			Change:   signed(m.Change),
			Interval: changeInterval(m),
		}
		if m.Low.Known && m.High.Known {
			figure.Drawn = &DrawnInterval{Low: place(m.Low), At: place(m.Change), High: place(m.High)}
		}
		group := &model.Groups[len(model.Groups)-1]
		group.Figures = append(group.Figures, figure)
	}
	return model
}

// reach is the round ratio that holds every change with a verdict. A wide, unclear interval does not shrink the rest.
func (c contrast) reach() float64 {
	for _, reach := range []float64{1.25, 2, 4} {
		beyond := func(m report.Comparison) bool {
			return m.Verdict != report.Unknown && (1+m.Change.V > reach || 1+m.Change.V < 1/reach)
		}
		if !slices.ContainsFunc(c.metrics, beyond) {
			return reach
		}
	}
	return 10
}
