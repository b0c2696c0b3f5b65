package summary

import (
	"cmp"
	"slices"
	"time"

	"tacho/store/record"
)

// A History is the environments, calibrations and notes of all time, with today's settings.
type History struct {
	Facts      *record.Facts
	Configured func(upstream string) Configured
}

// Configured is what the settings say about one upstream. Maps are by served model, and
// the key "" covers the others.
type Configured struct {
	// Override, if above 0, beats Capability. Both are in tok/s.
	Override   float64
	Capability map[string]float64
	Traits     map[string]record.Traits
}

// SetupAt returns an upstream's traits at a moment.
func (h *History) SetupAt(upstream string, at time.Time) Setup {
	s := Setup{}
	for _, t := range h.Facts.Traits {
		if t.Upstream == upstream && !t.At.After(at) {
			s[traitID{model: t.Model, key: t.Key, origin: t.Origin}] = t.Value
		}
	}
	// Today's settings stand in for what was never stored, as for imported rows.
	for model, traits := range h.Configured(upstream).Traits {
		for key, value := range traits {
			id := traitID{model: model, key: key, origin: record.Configured}
			s[id] = cmp.Or(s[id], value)
		}
	}
	return s
}

// ConfiguredCapability goes by the model's name, or that of the loaded model which the
// name leads to in the given setup. It is 0 if there is none.
func (h *History) ConfiguredCapability(model record.Served, named Setup) float64 {
	c := h.Configured(model.Upstream)
	return cmp.Or(c.Override, c.Capability[model.Model], c.Capability[named.loaded(model.Model)], c.Capability[""])
}

// Changes lists those in the period. Learning or losing a value is no change.
func (s *Summary) Changes() []Change { return s.changesIn(s.Filter.Span) }

func (s *Summary) changesIn(span record.Span) (changes []Change) {
	known := map[string]Setup{}
	for _, t := range s.History.Facts.Traits {
		if known[t.Upstream] == nil {
			known[t.Upstream] = Setup{}
		}
		id := traitID{model: t.Model, key: t.Key, origin: t.Origin}
		was := known[t.Upstream][id]
		known[t.Upstream][id] = cmp.Or(t.Value, was)
		if Differs(t.Key, was, t.Value) && span.Contains(t.At) && s.includes(t.Upstream) {
			change := Change{At: t.At, Upstream: t.Upstream, Model: t.Model, Key: t.Key, From: was, To: t.Value}
			changes = append(changes, change)
		}
	}
	return changes
}

// Notes returns those of the period, and any later corrections of them.
func (s *Summary) Notes() (notes []record.Note) {
	for _, note := range s.History.Facts.Notes {
		corrected := func(shown record.Note) bool { return shown.ID == note.Corrects }
		if s.Filter.Span.Contains(note.At) || slices.ContainsFunc(notes, corrected) {
			notes = append(notes, note)
		}
	}
	slices.SortStableFunc(notes, func(a, b record.Note) int { return a.At.Compare(b.At) })
	return notes
}
