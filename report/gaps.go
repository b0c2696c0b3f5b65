package report

import (
	"fmt"

	"tacho/report/unit"
)

// A Gap is something that the report could not measure.
type Gap struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// minDowntime is the shortest downtime worth a line, in seconds. A report made
// while serving always trails the last heartbeat by a few.
const minDowntime = 60

type gaps []Gap

func (g *gaps) add(when bool, kind, format string, args ...any) {
	if when {
		*g = append(*g, Gap{kind, fmt.Sprintf(format, args...)})
	}
}

func (d *dataset) gaps(r *Report) []Gap {
	var g gaps
	g.add(r.Totals.LostRecords > 0, "lost_records", "%s could not be stored, so every total is too low. The log of `tacho serve` says why.",
		unit.Of(r.Totals.LostRecords, "request"))
	for i := range r.Utilization {
		d.machineGaps(&g, &r.Utilization[i], len(r.Utilization) > 1)
	}
	d.countGaps(&g, r)
	g.add(true, "answer_quality", "Answer quality. tacho keeps no text, so it cannot tell whether an answer was good.")
	return g
}

func (d *dataset) machineGaps(g *gaps, u *Utilization, named bool) {
	var on string
	if named {
		on = " on " + u.Upstream
	}
	down := d.span.Duration().Seconds() - u.ObservedS
	g.add(down >= minDowntime, "downtime", "%s of the period%s, when tacho was not running. That is not counted as idle time.",
		unit.Duration(down), on)
	var unrated []string
	for _, use := range u.Models {
		if use.Source == "" || use.Source == SourceObserved {
			unrated = append(unrated, use.Model)
		}
	}
	g.add(len(unrated) > 0, "calibration", "The capability of %s%s. Run `tacho calibrate`, or give --capability.", listOf(unrated), on)
}

func (d *dataset) countGaps(g *gaps, r *Report) {
	missing := func(unknown func(*sample) bool) int64 {
		return countIf(d.selected, func(s *sample) bool { return !s.is(failed|isEmbedding) && unknown(s) })
	}
	n := countIf(d.selected, having(estimatedTotal))
	g.add(n > 0, "estimated_counts", "Exact token counts of %s (%s of tokens): the server gave none, so they are estimates, marked ~.",
		unit.Of(n, "request"), unit.Percent(r.Totals.EstimatedShare))
	n = countIf(d.selected, having(estimatedThought))
	g.add(n > 0, "estimated_reasoning", "Exact reasoning tokens of %s: estimated from the text, and marked ~.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return !s.completion.known() })
	g.add(n > 0, "unknown_counts", "The output length of %s. They are left out of token figures.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return s.completion.known() && !s.prompt.known() })
	g.add(n > 0, "unknown_prompts", "The prompt length of %s, which the server did not report; see the ask_usage setting.", unit.Of(n, "request"))
	n = missing(func(s *sample) bool { return s.completion.known() && !s.reasoning.known() })
	g.add(n > 0, "unknown_reasoning", "The thinking of %s, which was hidden or unmarked.", unit.Of(n, "request"))
	n = countIf(d.selected, having(unreadable))
	g.add(n > 0, "unreadable", "Parts of %s that were past a measuring limit or unreadable; each record's \"unmeasured\" says which.",
		unit.Of(n, "request"))
}

// listOf names a few things, and counts the rest.
func listOf(names []string) string {
	const shown = 3
	var text string
	for i, name := range names[:min(len(names), shown)] {
		if name == "" {
			name = "an unnamed model"
		}
		switch {
		case i == 0:
			text = name
		case i == len(names)-1:
			text += " and " + name
		default:
			text += ", " + name
		}
	}
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}
