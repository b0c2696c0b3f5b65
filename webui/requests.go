package webui

import (
	"net/url"
	"time"

	"tacho/internal/search"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/exchange"
	"tacho/store/record"
)

func (s *Server) routeRequests() {
	s.app.Get("/requests", s.filtered(s.requests))
	s.app.Get("/request", s.visit(s.request))
	s.app.Get("/export", s.filtered(s.export))
	s.app.Get("/live", s.visit(s.live))
	s.app.Get("/live-rows", s.liveRows)
	s.app.Get("/api/requests", s.filtered(s.apiRequests))
}

// A listing is the page of requests.
type listing struct {
	// Query is the filter and the order, without the place in the list.
	Query   url.Values
	Tabs    []tab
	Formats []string
	Columns []column
	Rows    []row
	// Count says how many match, and which of them are shown.
	Count string
	// Unmatched explains an empty list whose filter has a name that nothing goes by.
	Unmatched             []string
	First, Previous, Next string
}

type column struct{ Name, Link, Sorted string }

type row struct {
	Link, Time, Client, Model, Result string
	Bad                               bool
	Figures                           []string
}

func (s *Server) requests(v *visit) error {
	q, err := s.readQuestion(v)
	if err != nil {
		return err
	}
	a, err := s.find(v, q)
	if err != nil {
		return err
	}
	l := listing{
		Query:     v.unpaged(),
		Tabs:      tabs(q.query.Show),
		Formats:   exchange.Formats(),
		Columns:   columnsOf(v.unpaged(), q.order),
		Count:     a.count(),
		Unmatched: unmatched(q.report),
	}
	for _, r := range a.requests {
		l.Rows = append(l.Rows, rowOf(r, v.scope()))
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
	span := q.query.Span
	p := page{
		Title:    "Requests",
		Subtitle: unit.Time(span.From, time.Local) + " to " + unit.Time(span.To, time.Local),
		Tab:      "requests",
		Timed:    true,
		Chips:    q.chips(),
	}
	return s.show(v, p, partial(s, "requests", l))
}

func (a *answer) count() string {
	all := unit.Of(a.total, "request")
	shown := int64(len(a.requests))
	if shown == 0 || shown == a.total {
		return all
	}
	before := int64(a.offset)
	return unit.Count(before+1) + " to " + unit.Count(before+shown) + " of " + all
}

func columnsOf(query url.Values, order search.Order) (columns []column) {
	names := []string{"Started", "Latency", "1st token", "Prompt", "Output", "Thinking", "Cap", "At once"}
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

func rowOf(r *record.Request, scope url.Values) row {
	result, bad := view.Result(r)
	return row{
		Link:    link("request", scope, "id", r.ID),
		Time:    r.StartedAt.Local().Format("Jan 2 15:04:05"),
		Client:  r.Client,
		Model:   r.AnsweringModel(),
		Result:  result,
		Bad:     bad,
		Figures: view.Figures(r),
	}
}
