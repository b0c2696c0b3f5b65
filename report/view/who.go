package view

import (
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Who says which clients and people took the server's time. One client alone is no table.
func Who(r *report.Report) Section {
	s := Section{Title: "Who uses it"}
	if len(r.Clients) < 2 && len(r.Users) == 0 {
		return s
	}
	s.senders("Client", "client", r.Clients)
	s.senders("Person", "user", r.Users)
	s.text("Each moment of the server's time is divided among the requests then in flight.")
	return s
}

// senders takes the filter's key for such a name.
func (s *Section) senders(heading, key string, senders []report.Sender) {
	t := &Table{
		Head:  []string{heading, "Server time", "Requests", "Tokens in", "Tokens out", "Failed", "Cut"},
		Names: 1,
	}
	for _, who := range withRest(senders) {
		row := t.row(who.Name, unit.Percent(who.ServerTimeShare), unit.Count(who.Requests),
			unit.Tokens(who.PromptTokens), unit.Tokens(who.CompletionTokens),
			unit.Count(who.Failed), unit.Count(who.Cut))
		if who.Name != record.Others {
			row[0].Requests = requestsWith(key, who.Name)
		}
	}
	s.table(t, maxRows)
}

// withRest lets the last row that fits stand for everyone else.
func withRest(senders []report.Sender) []report.Sender {
	if len(senders) <= maxRows {
		return senders
	}
	return append(slices.Clone(senders[:maxRows-1]), report.Together(senders[maxRows-1:]))
}
