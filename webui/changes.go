package webui

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
)

// maxMoments is how many the page offers, the latest first. The form reaches any other.
const maxMoments = 100

// changes needs no report, and so builds none.
func (s *Server) changes(v *visit) error {
	moments, err := analyse(v.ctx, &s.opts, v.reportScope(), func(source Source, opts report.Options) (
		[]report.Moment, error,
	) {
		return report.Moments(v.ctx, source, opts.Upstream)
	})
	if err != nil {
		return err
	}
	picker := newPicker(v, moments)
	asked, found := withMoment(v, moments)
	if !found {
		answer := "There is nothing to compare yet: tacho has no note, and has seen no change of environment."
		if len(moments) > 0 {
			answer = "No note and no change of environment lies in this period. " +
				"Pick one from another time, or any moment."
		}
		return s.showPicker(v, picker, answer)
	}
	r, err := s.compare(asked)
	if errors.Is(err, report.ErrNoMoment) && !slices.ContainsFunc(compareKeys(), v.query.Has) {
		return s.showPicker(v, picker, "No note lies in this period, and its changes of environment concern only "+
			"other models or upstreams. Pick one all the same, or any moment.")
	}
	if err != nil {
		return blame(err)
	}
	picker.list(v, r)
	change := view.NewChange(r)
	return s.show(v, page{Subtitle: change.Subtitle, Chips: nameChips(r.Filter)},
		v.answer(change.Answer), partial(s, "moments", picker), partial(s, "change", change))
}

// showPicker is the page when nothing was compared. The answer says why.
func (s *Server) showPicker(v *visit, picker *picker, answer string) error {
	picker.list(v, nil)
	p := page{Subtitle: v.spanText(v.span), Chips: nameChips(v.reportScope().key.filter)}
	return s.show(v, p, v.answer(answer), partial(s, "note", len(picker.moments) == 0), partial(s, "moments", picker))
}

// withMoment returns a visit that has a moment to compare across, if there is one. That is the command's own
// choice or, if the last week has none and no period was given, the latest of all.
func withMoment(v *visit, moments []report.Moment) (_ *visit, found bool) {
	within := func(m report.Moment) bool { return v.splits(m.At) }
	if slices.ContainsFunc(compareKeys(), v.query.Has) || slices.ContainsFunc(moments, within) {
		return v, true
	}
	if given := periodOf(v.query); !given.Empty() {
		return v, false
	}
	for _, m := range slices.Backward(moments) {
		if m.At.Before(v.span.To) {
			earlier := *v
			earlier.query = v.across(m)
			return &earlier, true
		}
	}
	return v, false
}

// splits reports whether the period has some time on each side of a moment.
func (v *visit) splits(at time.Time) bool { return at.After(v.span.From) && at.Before(v.span.To) }

// across is the query that compares across a moment. It drops a period that does not hold it.
func (v *visit) across(m report.Moment) url.Values {
	query := v.scope()
	if !v.splits(m.At) {
		for _, key := range []string{"since", "from", "to"} {
			query.Del(key)
		}
	}
	if m.Note != nil {
		query.Set("note", fmt.Sprint(m.Note.ID.V))
	} else {
		query.Set("at", m.At.Format(time.RFC3339Nano))
	}
	return query
}

// A picker offers the moments to compare across.
type picker struct {
	Scope url.Values
	// At is the moment as it was typed.
	At      string
	Choices []choice
	// Earlier is how many are not listed.
	Earlier int

	moments []report.Moment
}

type choice struct {
	Link, When, Kind, Text string
	Current                bool
}

func newPicker(v *visit, moments []report.Moment) *picker {
	return &picker{Scope: v.scope(), At: v.query.Get("at"), moments: moments}
}

// list marks the moment that was compared across. compared may be nil.
func (p *picker) list(v *visit, compared *report.CompareReport) {
	p.Earlier = max(len(p.moments)-maxMoments, 0)
	changes := slices.DeleteFunc(slices.Clone(p.moments), func(m report.Moment) bool { return m.Note != nil })
	several := slices.ContainsFunc(changes, func(m report.Moment) bool { return m.Upstream != changes[0].Upstream })
	for _, m := range slices.Backward(p.moments[p.Earlier:]) {
		c := choice{Link: link("changes", v.across(m)), When: unit.Time(m.At, v.zone()), Kind: "change", Text: m.Event}
		c.Current = compared != nil && compared.At.Equal(m.At) && compared.Event == m.Event
		if m.Note != nil {
			c.Kind = fmt.Sprint("note ", m.Note.ID.V)
			c.Text = m.Note.Text
		} else if several {
			c.Text += " on " + m.Upstream
		}
		if c.Current && p.At == m.At.Format(time.RFC3339Nano) {
			// A link gave it, and the list shows it better.
			p.At = ""
		}
		p.Choices = append(p.Choices, c)
	}
}
