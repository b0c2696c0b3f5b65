package summary

import (
	"context"
	"slices"
	"strings"
	"time"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A Moment is a time to compare across: a change of environment, a note, both or neither.
type Moment struct {
	At time.Time
	// Changes were seen together. They are of one upstream.
	Changes []Change
	Note    *record.Note
}

// Moments lists the period's changes of environment and notes, the earliest first.
func (s *Summary) Moments() []Moment { return s.MomentsIn(s.Filter.Span) }

// MomentsIn is Moments for any span.
func (s *Summary) MomentsIn(span record.Span) (moments []Moment) {
	// A restart's changes are found by several probes.
	const together = 5 * time.Minute
	for _, c := range s.changesIn(span) {
		i := slices.IndexFunc(moments, func(m Moment) bool {
			return m.Changes[0].Upstream == c.Upstream && c.At.Sub(m.At).Abs() <= together
		})
		if i < 0 {
			moments = append(moments, Moment{At: c.At, Changes: []Change{c}})
		} else {
			moments[i].Changes = append(moments[i].Changes, c)
		}
	}
	for i := range s.History.Facts.Notes {
		if note := &s.History.Facts.Notes[i]; span.Contains(note.At) {
			moments = append(moments, Moment{At: note.At, Note: note})
		}
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// LatestConcern returns the period's latest moment that could have affected a request that passes the filter,
// with only those of its changes that could.
func (s *Summary) LatestConcern() (_ Moment, found bool) {
	irrelevant := func(c Change) bool {
		return !slices.ContainsFunc(s.Requests, func(cell *rollup.Cell) bool {
			return c.bearsOn(s.Machine(cell.Kind.Upstream), Served(&cell.Kind))
		})
	}
	for _, moment := range slices.Backward(s.Moments()) {
		moment.Changes = slices.DeleteFunc(moment.Changes, irrelevant)
		if moment.Note != nil || len(moment.Changes) > 0 {
			return moment, true
		}
	}
	return Moment{}, false
}

// ReadMoments is [Summary.Moments] without reading the requests. The upstream may be any part of a name.
// It also returns the notes of all time.
func ReadMoments(
	ctx context.Context, source Source, span record.Span, upstream string,
) ([]Moment, []record.Note, error) {
	facts, err := factsOf(ctx, source, span)
	if err != nil {
		return nil, nil, err
	}
	s := &Summary{Options: Options{Filter: record.Query{Span: span}}, History: &History{Facts: facts}}
	meant := meantBy(upstream, facts)
	elsewhere := func(m Moment) bool { return m.Note == nil && !meant(m.Changes[0].Upstream) }
	return slices.DeleteFunc(s.Moments(), elsewhere), facts.Notes, nil
}

// meantBy tells the upstreams that a filter stands for. A whole name wins over a part of another.
func meantBy(typed string, facts *record.Facts) func(upstream string) bool {
	typed = strings.TrimSpace(typed)
	whole := func(upstream string) bool { return strings.EqualFold(upstream, typed) }
	watched := slices.ContainsFunc(facts.Uptime, func(u record.Uptime) bool { return whole(u.Upstream) })
	probed := slices.ContainsFunc(facts.Traits, func(t record.Trait) bool { return whole(t.Upstream) })
	if typed != "" && (watched || probed) {
		return whole
	}
	return func(upstream string) bool { return strings.Contains(strings.ToLower(upstream), strings.ToLower(typed)) }
}

// BearsOn reports whether it could have changed a model's speed, as any note could.
func (m *Moment) BearsOn(machine *Machine, model string) bool {
	bears := func(c Change) bool { return c.bearsOn(machine, model) }
	return m.Note != nil || slices.ContainsFunc(m.Changes, bears)
}
