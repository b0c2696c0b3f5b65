package webui

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	"tacho/internal/search"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/exchange"
	"tacho/store/record"
)

func (s *Server) routeRequests() {
	// A conversation is looked for both ways, and so in about five seconds at most.
	s.patience = search.Patience{Likely: 2 * time.Second, Unlikely: 400 * time.Millisecond}
	lists := []string{"requests.css"}
	bars := []string{"requests.css", "bars.css"}
	s.addPage(pageRoute{
		Path: "requests", Tab: "requests", Title: "Requests", Timed: true, Keys: searchKeys(), Assets: lists,
	}, s.requests)
	s.addPage(pageRoute{Path: "request", Tab: "requests", Title: "Request", Assets: bars}, s.request)
	s.addPage(pageRoute{Path: "conversation", Tab: "requests", Title: "Conversation", Assets: bars}, s.conversation)
	s.addPage(pageRoute{Path: "live", Tab: "live", Title: "Live", Assets: append(lists, "live.js")}, s.live)
	s.app.Get("/export", s.filtered(s.export))
	s.app.Get("/live-rows", s.liveRows)
	s.app.Get("/api/requests", s.filtered(s.apiRequests))
}

// A listing is the page of requests.
type listing struct {
	// Query is the filter and the order, without the place in the list. Export has them in full, and the very period.
	Query, Export url.Values
	Tabs          []tab
	Hosts         []record.Host
	Formats       []string
	Columns       []column
	Rows          []row
	// Count says how many match, and which of them are shown. Page is empty if one holds them all.
	Count, Page string
	// Unmatched explains an empty list whose filter has a name that nothing goes by.
	Unmatched             []string
	First, Previous, Next string
	Conversations         string
}

type column struct{ Name, Link, Sorted string }

type row struct {
	Link, Time, Client, User, Model, Host, Result string
	// Turn labels the link to its Conversation.
	Conversation, Turn string
	Bad                bool
	Figures            []labelled
}

// A labelled figure has its column's name, which a phone shows beside it.
type labelled struct{ Label, Text string }

func (s *Server) requests(v *visit) error {
	q, err := s.readListQuery(v)
	if err != nil {
		return err
	}
	a, err := s.find(v, q)
	if err != nil {
		return err
	}
	p := page{Subtitle: v.spanText(q.query.Span), Chips: q.chips()}
	sentence := v.answer(a.sentence(q.query.Show, len(p.Chips) > 0))
	if a.total == 0 && len(p.Chips) == 0 {
		return s.show(v, p, sentence, s.welcome(nil))
	}
	zone := v.zoneAt(q.query.Span.To)
	l := listing{
		Query:         v.unpaged(),
		Export:        pinned(v.unpaged(), q.query.Span),
		Tabs:          tabs(q.query.Show),
		Hosts:         a.hosts,
		Formats:       exchange.Formats(),
		Columns:       columnsOf(v.unpaged(), q.order, zone),
		Count:         a.count(),
		Page:          a.page(q.limit),
		Unmatched:     unmatched(q.report),
		Conversations: link("conversation", v.scope()),
	}
	l.Export.Set("sort", q.order.Column)
	l.Export.Del("limit")
	for _, r := range a.requests {
		l.Rows = append(l.Rows, l.rowOf(v, r, zone))
	}
	if a.offset > 0 || a.previous != "" || q.at.Key != nil && len(a.requests) == 0 {
		l.First = link("requests", l.Query)
	}
	if a.previous != "" {
		l.Previous = link("requests", l.Query, "cursor", a.previous)
	}
	if a.next != "" {
		l.Next = link("requests", l.Query, "cursor", a.next)
	}
	return s.show(v, p, sentence, partial(s, "requests", l))
}

// pinned returns the query with a period that does not move on.
func pinned(query url.Values, span record.Span) url.Values {
	query = maps.Clone(query)
	query.Del("since")
	query.Set("from", span.From.UTC().Format(time.RFC3339Nano))
	query.Set("to", span.To.UTC().Format(time.RFC3339Nano))
	return query
}

func clientName(name string) string { return cmp.Or(name, record.Unnamed) }

func modelName(name string) string { return cmp.Or(name, "(unknown)") }

func (a *listPage) sentence(shown record.Selection, filtered bool) string {
	text := "This period has " + unit.Of(a.total, "request")
	if a.total == 0 {
		text = "This period has no request"
	}
	if filtered {
		text += " under the filter"
	}
	if shown != "" || a.troubles == nil || a.total == 0 {
		return text + "."
	}
	if *a.troubles == (search.Troubles{}) {
		return text + ". None was cut short by accident, and none failed."
	}
	return text + ": " + unit.Count(a.troubles.Cut) + " cut short, and " + unit.Count(a.troubles.Failed) +
		" failed or rejected."
}

func (a *listPage) count() string {
	all := unit.Of(a.total, "request")
	shown := int64(len(a.requests))
	if shown == 0 || shown == a.total {
		return all
	}
	before := int64(a.offset)
	return unit.Count(before+1) + " to " + unit.Count(before+shown) + " of " + all
}

func (a *listPage) page(size int) string {
	if a.previous == "" && a.next == "" {
		return ""
	}
	pagesFor := func(rows int64) int64 { return (max(rows, 0) + int64(size) - 1) / int64(size) }
	number := pagesFor(int64(a.offset)) + 1
	// A late arrival may be on an earlier page, and is in the total all the same.
	var later int64
	if a.next != "" {
		later = max(pagesFor(a.total-int64(a.offset+len(a.requests))), 1)
	}
	return "Page " + unit.Count(number) + " of " + unit.Count(number+later)
}

func columnsOf(query url.Values, order search.Order, zone string) (columns []column) {
	names := []string{
		"Started (" + zone + ")", "Latency", "1st token", "Prompt", "Output", "Thinking", "Cap", "At once",
	}
	for i, key := range search.Columns() {
		c := column{Name: names[i], Link: link("requests", query, "sort", key, "order", "")}
		switch {
		case key != order.Column:
		case order.Ascending:
			c.Sorted = "ascending"
		default:
			c.Sorted = "descending"
			c.Link = link("requests", query, "sort", key, "order", "asc")
		}
		columns = append(columns, c)
	}
	return columns
}

func (l *listing) rowOf(v *visit, r *record.Request, zone string) row {
	scope := v.scope()
	out := row{
		Link:   link("request", scope, "id", r.ID),
		Time:   v.clock(r.StartedAt, zone),
		Client: clientName(r.Client),
		User:   r.User,
		Model:  modelName(r.AnsweringModel()),
		Host:   unit.Unknown,
	}
	out.Result, out.Bad = view.Result(r)
	for i, text := range view.Figures(r) {
		out.Figures = append(out.Figures, labelled{Label: l.Columns[i+1].Name, Text: text})
	}
	for _, host := range l.Hosts {
		if slices.Contains(host.Upstreams, r.Kind().Upstream) {
			out.Host = host.Name
		}
	}
	if r.Conversation != "" {
		out.Conversation = conversationLink(r, scope)
		out.Turn = "conversation"
		if r.Turn.Known {
			out.Turn = "turn " + unit.Tokens(r.Turn)
		}
	}
	return out
}
