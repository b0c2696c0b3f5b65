package view

import (
	"tacho/report"
	"tacho/report/unit"
)

// unmatchedFilter is the kind of gap that lists the names which a filter could have been.
const unmatchedFilter = "filter"

// Empty says how to get traffic into a report that has none.
func Empty(r *report.Report) Section {
	s := Section{Title: "No requests in this period"}
	if r.Filter != (report.Filter{}) {
		s.text("None matches the filter: " + filterText(r.Filter, ", ") + ".")
		for _, gap := range r.NotMeasured {
			s.text(when(gap.Kind == unmatchedFilter, gap.Message))
		}
		s.text(when(len(s.Blocks) == 1,
			"Run `tacho report` without --client, --user, --model and --upstream to see the names in use."))
		return s
	}
	if r.Period.ObservedS > 0 {
		s.text(noTraffic(r) + " Check that your clients use the base URL that `tacho serve` printed.")
		return s
	}
	s.text("Start `tacho serve --upstream http://127.0.0.1:8000` in front of your server, " +
		"and give your clients the base URL that it prints. " +
		"For older traffic, widen the period: --since 30d. To see a full report now, run `tacho demo`.")
	return s
}

func noTraffic(r *report.Report) string {
	if r.Period.ObservedS == 0 {
		return "No requests were recorded in this period."
	}
	return "tacho ran for " + unit.Duration(r.Period.ObservedS) + ", and no request came through it."
}
