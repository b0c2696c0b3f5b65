package view

import (
	"tacho/report"
	"tacho/report/unit"
)

// NotMeasured lists what the figures leave out. In a fleet, where each upstream may have the same gap,
// the first of a kind stands for the rest.
func NotMeasured(r *report.Report) Section {
	if !Fleet(r) {
		return gapList(r.NotMeasured)
	}
	var first []report.Gap
	counts := map[string]int64{}
	for _, gap := range r.NotMeasured {
		if counts[gap.Kind] == 0 {
			first = append(first, gap)
		}
		counts[gap.Kind]++
	}
	for i, gap := range first {
		more := counts[gap.Kind] - 1
		first[i].Message += when(more > 0, " And "+unit.Count(more)+" more like it.")
	}
	s := gapList(first)
	s.text(when(len(first) < len(r.NotMeasured), "Filter by an upstream for its own; the JSON has them all."))
	return s
}

func gapList(gaps []report.Gap) Section {
	s := Section{Title: "Not measured", Class: "quiet"}
	var items []Item
	for _, gap := range gaps {
		items = append(items, Item{Text: gap.Message})
	}
	s.items(items)
	return s
}
