package report

import (
	"slices"

	"tacho/store/record"
)

// notes returns those of the period, and any later corrections of them.
func (d *dataset) notes() []record.Note {
	out := []record.Note{}
	for _, note := range d.facts.Notes {
		if d.span.Contains(note.At) || slices.ContainsFunc(out, func(shown record.Note) bool { return shown.ID == note.Corrects }) {
			out = append(out, note)
		}
	}
	slices.SortStableFunc(out, func(a, b record.Note) int { return a.At.Compare(b.At) })
	return out
}
