package search

import (
	"context"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A part is one database of a source.
type part struct {
	rows rows
	// rollups is nil if there can be none.
	rollups rollup.Source
	stored  spans
	tallies map[interval.Interval]tally
}

// Troubles count the matches that are under [record.ShowCut] and [record.ShowFailed].
type Troubles struct{ Cut, Failed int64 }

func (t *Troubles) count(marks record.Marks, requests int64) {
	if record.ShowCut.Holds(marks) {
		t.Cut += requests
	}
	if record.ShowFailed.Holds(marks) {
		t.Failed += requests
	}
}

// A tally describes the matches in a span.
type tally struct {
	matches int64
	Troubles
	// lead is a value that none of them comes before in the search's order.
	lead record.Opt[float64]
}

func (t *tally) add(other tally, order Order) {
	t.matches += other.matches
	t.Cut += other.Cut
	t.Failed += other.Failed
	if order.compareValues(other.lead, t.lead) < 0 {
		t.lead = other.lead
	}
}

// Total counts the matches.
func (s *Search) Total(ctx context.Context) (int64, error) {
	t, err := s.tally(ctx, s.span)
	return t.matches, err
}

// Troubles costs nothing after Total. It is nil for a combination, whose rollups do not say how requests ended.
func (s *Search) Troubles(ctx context.Context) (*Troubles, error) {
	if s.query.Combination != nil {
		return nil, nil
	}
	t, err := s.tally(ctx, s.span)
	return &t.Troubles, err
}

func (s *Search) tally(ctx context.Context, span interval.Interval) (sum tally, err error) {
	for _, p := range s.parts {
		t, err := s.tallyPart(ctx, p, span)
		if err != nil {
			return sum, err
		}
		sum.add(t, s.order)
	}
	return sum, nil
}

// tallyPart asks the longest rollups that can tell, and the rows where none can.
func (s *Search) tallyPart(ctx context.Context, p *part, span interval.Interval) (tally, error) {
	if t, known := p.tallies[span]; known {
		return t, nil
	}
	t, exact, err := s.tallyRollup(ctx, p, span)
	if err == nil && !exact {
		t, err = s.tallyPieces(ctx, p, span)
	}
	if err == nil {
		p.tallies[span] = t
	}
	return t, err
}

func (s *Search) tallyRollup(ctx context.Context, p *part, span interval.Interval) (t tally, exact bool, err error) {
	if !p.stored.has(span) {
		return t, false, nil
	}
	if err := s.pause(); err != nil {
		return t, false, err
	}
	r, err := p.rollups.Rollup(ctx, span.Span(), false)
	if r == nil || err != nil {
		return t, false, err
	}
	t.matches, exact = r.Count(&s.query)
	if !exact || t.matches == 0 {
		return t, exact, nil
	}
	for _, cell := range r.Cells {
		if s.query.Admits(&cell.Kind) {
			t.add(tally{lead: s.order.leadOf(cell)}, s.order)
			requests, _ := cell.Count(&s.query) // it is exact, as the rollup's is
			t.count(cell.Kind.Marks, requests)
		}
	}
	return t, true, nil
}

func (s *Search) tallyPieces(ctx context.Context, p *part, span interval.Interval) (sum tally, err error) {
	pieces := p.stored.split(span)
	if pieces == nil {
		err = s.read(ctx, p.rows, s.scanOf(span, s.fields()), func(r *record.Request) error {
			sum.count(r.Kind().Marks, 1)
			sum.add(tally{matches: 1, lead: s.order.utmost()}, s.order)
			return nil
		})
		return sum, err
	}
	for _, piece := range pieces {
		t, err := s.tallyPart(ctx, p, piece)
		if err != nil {
			return sum, err
		}
		sum.add(t, s.order)
	}
	return sum, nil
}
