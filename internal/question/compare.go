package question

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Compare is a comparison's period and moment as they were typed. Each may be empty.
// The period's Prefix goes before all their names in errors.
type Compare struct {
	Period   *period.Query
	At, Note string
}

// Locate is [Compare.Split] with the source's notes. A bad option is a [Refusal].
func (c *Compare) Locate(ctx context.Context, source report.Source, now time.Time) (record.Span, report.Split, error) {
	// Any span's facts hold the notes of all time.
	facts, err := source.Facts(ctx, record.Span{From: now, To: now})
	if err != nil {
		return record.Span{}, report.Split{}, err
	}
	span, split, err := c.Split(facts.Notes, now)
	if err != nil {
		return span, split, Refusal{err}
	}
	return span, split, nil
}

// Answer compares across the split. A period without a moment, or a filter that fits no one name, is a [Refusal].
func (c *Compare) Answer(
	ctx context.Context, source report.Source, opts report.Options, split report.Split,
) (*report.CompareReport, error) {
	r, err := report.BuildCompare(ctx, source, opts, split)
	if err == nil && !slices.ContainsFunc(r.Comparisons, func(c report.Comparison) bool { return c.Before.Known }) {
		err = refuseUnmatched(ctx, source, opts, "compare")
	}
	return r, asRefusal(err, c.Period.Prefix)
}

// Split returns the period, and where to divide it. A moment without a period gets up to a week on each side.
// The notes are those of all time. Its error names the option at fault.
func (c *Compare) Split(notes []record.Note, now time.Time) (record.Span, report.Split, error) {
	span, err := c.Period.Span(now)
	if err != nil || c.At == "" && c.Note == "" {
		return span, report.Split{}, err
	}
	prefix := c.Period.Prefix
	if c.At != "" && c.Note != "" {
		return span, report.Split{}, fmt.Errorf("%sat and %[1]snote both set the moment; give one", prefix)
	}
	var split report.Split
	var at time.Time
	name := prefix + "at"
	if c.Note == "" {
		at, err = period.Moment(c.At, now)
		split.At = at
	} else {
		name = prefix + "note"
		var note record.Note
		note, err = findNote(c.Note, notes, now.Location())
		split.Note = note.ID.V
		at = note.At
	}
	if err != nil {
		return span, split, fmt.Errorf("%s: %w", name, err)
	}

	when := func(t time.Time) string { return unit.Time(t, now.Location()) }
	switch {
	case c.Period.Empty() && !at.Before(span.To):
		err = fmt.Errorf("%s: nothing has come after %s yet; give a moment in the past", name, when(at))
	case c.Period.Empty():
		span.From = at.Add(-period.Week)
		if end := at.Add(period.Week); end.Before(span.To) {
			span.To = end
		}
	case !at.After(span.From) || !at.Before(span.To):
		err = fmt.Errorf("%s: %s is not within the period, %s to %s; widen the period, or leave it out",
			name, when(at), when(span.From), when(span.To))
	}
	return span, split, err
}

func findNote(text string, notes []record.Note, zone *time.Location) (record.Note, error) {
	digits := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "note"), " #")
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return record.Note{}, fmt.Errorf("%q is not a note's number; %s", text, latestNotes(notes, zone))
	}
	i := slices.IndexFunc(notes, func(n record.Note) bool { return n.ID.V == number })
	if i < 0 {
		return record.Note{}, fmt.Errorf("there is no note %d; %s", number, latestNotes(notes, zone))
	}
	return notes[i], nil
}

// latestNotes says which notes could have been meant.
func latestNotes(notes []record.Note, zone *time.Location) string {
	const shown = 5
	if len(notes) == 0 {
		return "none has been made, so add one with `tacho note`"
	}
	var choices []string
	for _, n := range notes[max(len(notes)-shown, 0):] {
		choices = append(choices, fmt.Sprintf("%d (%s, %.40q)", n.ID.V, unit.Time(n.At, zone), n.Text))
	}
	return "give one such as " + strings.Join(choices, ", ")
}
