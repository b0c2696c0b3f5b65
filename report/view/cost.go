package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
)

// Cost sets the hardware's cost beside an API's. It is empty without settings.
func Cost(r *report.Report) Section {
	s := Section{Title: "Is it cheaper than an API?"}
	c := r.Cost
	if c == nil {
		return s
	}
	s.facts([]Fact{apiCost(r), ownCost(r)})
	if c.BreakEven.Known {
		s.text(breakEven(r))
	}
	if len(c.Models) > 1 {
		t := &Table{Head: []string{"Model", "Tokens in", "Cached", "Tokens out", "At an API"}, Names: 1}
		for _, m := range c.Models {
			t.row(m.Model, unit.Count(m.PromptTokens), unit.Count(m.CachedTokens), unit.Count(m.CompletionTokens),
				unit.Number(m.API, r.Currency))
		}
		s.table(t, maxRows)
	}
	return s
}

func apiCost(r *report.Report) Fact {
	c := r.Cost
	if !c.API.Known {
		var unpriced []string
		for _, m := range c.Models[:min(len(c.Models), maxRows)] {
			unpriced = append(unpriced, when(!m.API.Known, cmp.Or(m.Model, "an unnamed model")))
		}
		detail := "set a [[price]] for " + join(", ", unpriced...)
		return Fact{Label: "At an API", Value: "unknown", Detail: cmp.Or(when(len(c.Models) > 0, detail), "no tokens")}
	}
	return Fact{
		Label: "At an API",
		Value: when(c.APIIsUpperBound, "at most ") + unit.About(c.Estimated, unit.Number(c.API, r.Currency)),
		Detail: fmt.Sprintf("for the same tokens; %s a million, in and out together",
			unit.Number(c.APIPerMillion, r.Currency)) +
			when(c.APIIsUpperBound, "; how many were cached is not known"),
	}
}

func ownCost(r *report.Report) Fact {
	c := r.Cost
	if !c.Own.Known {
		detail := "set monthly_cost" + when(r.Filter.Upstream != "", " for it")
		if slices.ContainsFunc(r.Hosts, func(h report.Host) bool { return h.Silent }) {
			detail = "a host is silent, so set monthly_cost in each [[upstream]]"
		}
		return Fact{Label: "Here", Value: "unknown", Detail: detail}
	}
	return Fact{
		Label: "Here",
		Value: unit.Number(c.Own, r.Currency),
		Detail: join("; ",
			"for the observed time"+when(filtersRequests(r), ", by their share of the server's")+
				when(c.Electricity.Known, ", with "+unit.Number(c.Electricity, r.Currency)+" of electricity"),
			when(c.OwnPerMillion.Known, unit.Number(c.OwnPerMillion, r.Currency)+" a million")),
	}
}

func breakEven(r *report.Report) string {
	c := r.Cost
	verdict := "An API would be cheaper."
	switch {
	case c.BreakEvenScale.V <= 1 && c.APIIsUpperBound:
		verdict = "The hardware is cheaper, unless many prompts were cached."
	case c.BreakEvenScale.V <= 1:
		verdict = "The hardware is cheaper."
	}
	beyond := len(r.Utilization) == 1 && !r.Utilization[0].RealIsUpperBound &&
		r.Utilization[0].Real.V*c.BreakEvenScale.V > 1
	return strings.Join([]string{
		verdict,
		fmt.Sprintf("They cost the same at %s tokens a month, %s× today's%s.",
			unit.Number(c.BreakEven, ""), unit.Number(c.BreakEvenScale, ""),
			when(beyond, ", which is more than the server can do")),
	}, " ")
}
