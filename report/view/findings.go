package view

import (
	"fmt"
	"net/url"
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// perKind is how many findings of one kind are shown at first, so that a thousand clients
// with one fault do not hide another.
const perKind = 5

// Findings says what to change, for all presets or for one.
func Findings(r *report.Report, presetID string) Section {
	s := Section{Title: "What to change"}
	about := func(f report.Finding) bool { return presetID == "" || string(f.PresetID) == presetID }
	var items, folded []Item
	shown := map[string]int{}
	for _, f := range r.Findings {
		if !about(f) {
			continue
		}
		item := Item{Tag: string(f.Severity), Text: f.Message, Code: f.Kind, Requests: requestsBehind(f)}
		shown[f.Kind]++
		if shown[f.Kind] > perKind {
			folded = append(folded, item)
		} else {
			items = append(items, item)
		}
	}
	s.items(items)
	tooFew := when(r.Capped.Answers < report.MinAnswers,
		fmt.Sprintf(" Most take %d answers to judge.", report.MinAnswers))
	s.text(when(len(items) == 0, "No findings."+tooFew))
	if len(folded) > 0 {
		s.Blocks = append(s.Blocks, Block{Folded: folded})
	}
	var ignored []string
	for _, f := range r.Ignored {
		if text := fmt.Sprintf("%s (%s)", f.Kind, f.Reason); about(f) && !slices.Contains(ignored, text) {
			ignored = append(ignored, text)
		}
	}
	s.text(when(len(ignored) > 0, "Ignored by the settings: "+join("; ", ignored...)+"."))
	return s
}

// requestsBehind selects the requests that a finding counts, or else its upstream's.
func requestsBehind(f report.Finding) url.Values {
	if f.RequestsQuery == "" {
		return requestsWith("upstream", string(f.Upstream))
	}
	values, _ := url.ParseQuery(f.RequestsQuery) // the report encoded it
	return values
}

// Notes lists the users' remarks. A corrected one stays, and says so.
func Notes(r *report.Report) Section {
	s := Section{Title: "Notes"}
	var items []Item
	for _, n := range r.Notes {
		var by []string
		for _, later := range r.Notes {
			by = append(by, when(later.Corrects == n.ID, fmt.Sprint("corrected by note ", later.ID.V)))
		}
		references := join(", ",
			fmt.Sprint("note ", n.ID.V),
			when(n.Corrects.Known, fmt.Sprint("corrects note ", n.Corrects.V)),
			join(", ", by...))
		items = append(items, Item{Tag: unit.Time(n.At, r.Zone), Text: fmt.Sprintf("%s (%s)", n.Text, references)})
	}
	s.items(items)
	return s
}
