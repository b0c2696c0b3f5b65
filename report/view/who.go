package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

const serverTimeRule = "Each moment of the server's time is divided among the requests then in flight."

// Who says which clients and people took the server's time. One client alone is no table.
func Who(r *report.Report) Section {
	s := Section{Title: "Who uses it"}
	if len(r.Clients) < 2 && len(r.Users) == 0 {
		return s
	}
	for _, p := range populations(r) {
		s.table(p.table(maxRows, usageColumns(), damageColumns()), maxRows)
	}
	s.text(serverTimeRule)
	return s
}

// Heaviest is the few clients that took the most, for a page that has little room for them.
func Heaviest(r *report.Report) Section {
	const rows = 5
	s := Section{Title: "Who was using it"}
	s.table(populations(r)[0].table(rows, usageColumns(), damageColumns()), rows)
	return s
}

// WhoAnswer says in a sentence who took the most, and whom it served the worst.
func WhoAnswer(r *report.Report) string {
	text := heaviestClient(r)
	if len(r.Users) > 1 && r.Users[0].ServerTimeShare.Known {
		first := r.Users[0]
		text += fmt.Sprintf("; %s led the people, with %s", first.Name, timeShare(first))
		text += tie(first, individuals(r.Users), timeShare)
	}
	harm := func(s report.Sender) int64 { return s.Cut + s.Failed }
	if clients := individuals(r.Clients); len(clients) > 1 {
		worst := slices.MaxFunc(clients, func(a, b report.Sender) int { return cmp.Compare(harm(a), harm(b)) })
		if harm(worst) > 0 {
			text += fmt.Sprintf(". Cuts and failures hit %s the most, in %s",
				worst.Name, unit.Of(harm(worst), "request"))
			text += tie(worst, clients, harm)
		}
	}
	return text + "."
}

func heaviestClient(r *report.Report) string {
	top := r.Clients[0]
	switch {
	case !top.ServerTimeShare.Known:
		tied := tie(top, individuals(r.Clients), func(s report.Sender) int64 { return s.Requests })
		return fmt.Sprintf("%s sent the most, %s%s", top.Name, unit.Of(top.Requests, "request"), tied)
	case filtersRequests(r) && len(r.Clients) == 1:
		return fmt.Sprintf("These requests, all from %s, took %s of the server's time", top.Name, timeShare(top))
	case len(r.Clients) == 1:
		return top.Name + " was the only client"
	}
	tied := tie(top, individuals(r.Clients), timeShare)
	return fmt.Sprintf("%s took %s of the server's time, the most of any client%s", top.Name, timeShare(top), tied)
}

func timeShare(s report.Sender) string { return unit.Percent(s.ServerTimeShare) }

// individuals leaves out the row that stands for the rest.
func individuals(senders []report.Sender) []report.Sender {
	return slices.DeleteFunc(slices.Clone(senders), func(s report.Sender) bool { return s.Name == record.Others })
}

// WhoInFull has, for clients and then for people, their shares over time, what each took and what each suffered.
// A table has at most so many rows.
func WhoInFull(r *report.Report, rows int) (sections []Section) {
	for _, p := range populations(r) {
		took := Section{Title: p.title, Class: "senders"}
		if len(p.senders) == 0 {
			took.text("No request here named a person. A client does so with the field user of its request, " +
				"or with the header X-Tacho-User.")
			sections = append(sections, took)
			continue
		}
		took.chart(p.shares(r))
		took.table(p.table(rows, usageColumns(), costColumns(r.Currency)), rows)
		suffered := Section{Title: "What " + strings.ToLower(p.title) + " suffered"}
		suffered.table(p.table(rows, waitColumns(), damageColumns(), wasteColumns()), rows)
		if len(sections) == 0 {
			took.text(join(" ", serverTimeRule, when(len(r.Incidents) > 0, incidentsRule), costRule(r)))
			suffered.text(join(" ", "Waits are those of the requests that succeeded.", rereadingRule(p.senders)))
		}
		sections = append(sections, took, suffered)
	}
	return sections
}

// rereadingRule is empty where the columns that it explains are left out.
func rereadingRule(senders []report.Sender) string {
	known := func(s report.Sender) bool { return s.BrokenTurns.Known || s.CacheMisses.Known }
	return when(slices.ContainsFunc(senders, known), "Rereading has two causes: a broken turn changed what had been "+
		"sent before, and a cache miss repeated a prompt that the server read again.")
}

func costRule(r *report.Report) string {
	if r.Cost == nil {
		return "For costs, set monthly_cost or a [[price]] in the settings."
	}
	return join(" ",
		when(r.Cost.Own.Known, "The cost here is divided likewise, idle time included."),
		when(r.Cost.API.Known && r.Cost.APIIsUpperBound, "An API would cost less for prompts that were cached."))
}

func (p population) shares(r *report.Report) Chart {
	c := Chart{Title: "The server's time", Unit: "%, in steps of " + unit.Duration(r.Timeline.Step.Seconds())}
	c.Spans = incidentSpans(r, nil)
	c.setTimeAxis(r, r.Timeline)
	for i, l := range p.layers {
		series := Series{Name: unit.Plain(l.Name), Style: layer(i), Values: scaled(l.Shares, 100)}
		if l.Name == record.Others {
			series.Style = restLayer
		}
		c.Series = append(c.Series, series)
	}
	return c
}
