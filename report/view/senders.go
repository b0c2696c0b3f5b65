package view

import (
	"net/url"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A population is a report's clients, or its people.
type population struct {
	title, heading string
	// key is the filter's for such a name.
	key     string
	senders []report.Sender
	layers  []report.Layer
}

func populations(r *report.Report) []population {
	clients := population{title: "Clients", heading: "Client", key: "client", senders: r.Clients}
	people := population{title: "People", heading: "Person", key: "user", senders: r.Users}
	if r.Timeline != nil {
		clients.layers = r.Timeline.Clients
		people.layers = r.Timeline.Users
	}
	return []population{clients, people}
}

// A senderColumn is one figure of each sender.
type senderColumn struct {
	head string
	text func(*report.Sender) string
	// selects are the keys and values that narrow a sender's requests to those behind the figure.
	selects []string
}

func usageColumns() []senderColumn {
	return []senderColumn{
		{head: "Server time", text: func(s *report.Sender) string { return unit.Percent(s.ServerTimeShare) }},
		{head: "Requests", text: func(s *report.Sender) string { return unit.Count(s.Requests) }},
		{
			head:    "Tokens in",
			text:    func(s *report.Sender) string { return unit.Tokens(s.PromptTokens) },
			selects: []string{"sort", "prompt_tokens"},
		},
		{
			head:    "Tokens out",
			text:    func(s *report.Sender) string { return unit.Tokens(s.CompletionTokens) },
			selects: []string{"sort", "completion_tokens"},
		},
	}
}

func costColumns(currency string) []senderColumn {
	return []senderColumn{
		{head: "Cost here", text: func(s *report.Sender) string { return unit.Number(s.OwnCost, currency) }},
		{head: "At an API", text: func(s *report.Sender) string { return unit.Number(s.APICost, currency) }},
	}
}

func waitColumns() []senderColumn {
	return []senderColumn{
		{
			head:    "First token, p95",
			text:    func(s *report.Sender) string { return unit.Millis(s.FirstTokenP95MS) },
			selects: []string{"sort", "ttft_ms"},
		},
		{
			head:    "Latency, p95",
			text:    func(s *report.Sender) string { return unit.Millis(s.LatencyP95MS) },
			selects: []string{"sort", "latency_ms"},
		},
	}
}

func countColumn(head string, show record.Selection, count func(*report.Sender) record.Opt[int64]) senderColumn {
	return senderColumn{
		head:    head,
		text:    func(s *report.Sender) string { return unit.Tokens(count(s)) },
		selects: []string{"show", string(show)},
	}
}

func damageColumns() []senderColumn {
	return []senderColumn{
		countColumn("Failed", record.ShowFailed,
			func(s *report.Sender) record.Opt[int64] { return record.Some(s.Failed) }),
		countColumn("Cut", record.ShowCut, func(s *report.Sender) record.Opt[int64] { return record.Some(s.Cut) }),
	}
}

func wasteColumns() []senderColumn {
	return []senderColumn{
		countColumn("Gave up", record.ShowLeft,
			func(s *report.Sender) record.Opt[int64] { return record.Some(s.Abandoned) }),
		countColumn("Broken turns", record.ShowPrefixBroken,
			func(s *report.Sender) record.Opt[int64] { return s.BrokenTurns }),
		countColumn("Cache misses", record.ShowCacheMissed,
			func(s *report.Sender) record.Opt[int64] { return s.CacheMisses }),
	}
}

// table has at most so many rows, and leaves out a column that is known for nobody.
func (p population) table(rows int, columns ...[]senderColumn) *Table {
	senders := withRest(p.senders, rows)
	known := slices.DeleteFunc(slices.Concat(columns...), func(c senderColumn) bool {
		return !slices.ContainsFunc(senders, func(s report.Sender) bool { return c.text(&s) != unit.Unknown })
	})
	t := &Table{Head: []string{p.heading}, Names: 1}
	for _, c := range known {
		t.Head = append(t.Head, c.head)
	}
	for i := range senders {
		who := &senders[i]
		row := []Cell{{Text: who.Name, Requests: p.requestsOf(who)}}
		for _, c := range known {
			cell := Cell{Text: c.text(who)}
			if cell.Text != unit.Unknown && cell.Text != "0" {
				cell.Requests = p.requestsOf(who, c.selects...)
			}
			row = append(row, cell)
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// requestsOf returns nil for the rest, which no filter selects.
func (p population) requestsOf(who *report.Sender, selects ...string) url.Values {
	if who.Name == record.Others {
		return nil
	}
	return requestsWith(append([]string{p.key, who.Name}, selects...)...)
}

// withRest lets the last row that fits stand for everyone else.
func withRest(senders []report.Sender, rows int) []report.Sender {
	if len(senders) <= rows {
		return senders
	}
	return append(slices.Clone(senders[:rows-1]), report.Together(senders[rows-1:]))
}
