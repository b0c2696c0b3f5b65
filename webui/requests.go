package webui

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/exchange"
	"tacho/store/record"
)

// A listing is the page of requests.
type listing struct {
	Query          url.Values
	Selections     []selection
	Formats        []string
	Columns        []column
	Rows           []row
	Previous, Next string
}

type column struct{ Name, Link, Sorted string }

type row struct {
	Link, Time, Client, Model, Result string
	Bad                               bool
	Figures                           []string
}

func (s *Server) requests(v *visit) error {
	q, err := s.parseSearch(v)
	if err != nil {
		return err
	}
	found, more, err := s.find(v, q)
	if err != nil {
		return err
	}
	l := listing{Query: v.query, Selections: selections(), Formats: exchange.Formats()}
	for i, name := range []string{"Started", "Latency", "1st token", "Prompt", "Output", "Thinking", "Cap", "At once"} {
		c, order := column{Name: name}, ""
		if sorted := sortKeys()[i] == q.sort; sorted && q.ascending {
			c.Sorted = "ascending"
		} else if sorted {
			c.Sorted, order = "descending", "asc"
		}
		c.Link = link("requests", v.query, "sort", sortKeys()[i], "order", order, "offset", "")
		l.Columns = append(l.Columns, c)
	}
	for _, r := range found {
		result, bad := view.Result(r)
		l.Rows = append(l.Rows, row{link("request", v.scope(), "id", r.ID), r.StartedAt.Local().Format("Jan 2 15:04:05"),
			r.Client, r.AnsweringModel(), result, bad, view.Figures(r)})
	}
	if q.offset > 0 {
		l.Previous = link("requests", v.query, "offset", strconv.Itoa(max(q.offset-q.limit, 0)))
	}
	if more && q.offset+q.limit <= maxOffset {
		l.Next = link("requests", v.query, "offset", strconv.Itoa(q.offset+q.limit))
	}
	subtitle := unit.Time(q.span.From, time.Local) + " to " + unit.Time(q.span.To, time.Local)
	return s.show(v, page{Title: "Requests", Subtitle: subtitle, Tab: "requests", Timed: true}, partial(s, "requests", l))
}

// A phase is a part of one request's time. From and Width are in percent.
type phase struct {
	Name, Class, Took string
	From, Width       float64
}

func phasesOf(r *record.Request) (phases []phase) {
	var from float64
	until := func(name, class string, end record.Opt[float64]) {
		if to := min(end.V, r.LatencyMS.V); end.Known && to > from {
			phases = append(phases, phase{name, class, view.Took(record.Some(to - from)), 100 * from / r.LatencyMS.V, 100 * (to - from) / r.LatencyMS.V})
			from = to
		}
	}
	if !r.TTFTMS.Known {
		until("No first token was seen, as when a reply is not streamed", "wait", r.LatencyMS)
		return phases
	}
	until("Wait", "wait", r.TTFTMS)
	if r.ReasoningTokens.V > 0 {
		until("Thinking", "thinking", r.FirstAnswerMS.Or(r.LatencyMS))
	}
	until("Answer", "answer", r.LatencyMS)
	return phases
}

func (s *Server) request(v *visit) error {
	source, done, err := s.opts.Open(v.ctx)
	if err != nil {
		return err
	}
	defer done()
	r, err := source.Request(v.ctx, v.query.Get("id"))
	if err != nil || r == nil {
		return cmp.Or[error](err, fiber.NewError(http.StatusNotFound, fmt.Sprintf("id: no request has the id %q; it may have been pruned", v.query.Get("id"))))
	}
	r.Client = s.opts.Report.Rules.Name(r)
	sections := view.Request(r)
	return s.show(v, page{Title: "Request from " + cmp.Or(r.Client, "an unnamed client"), Tab: "requests",
		Subtitle: r.StartedAt.Local().Format("2006-01-02 15:04:05.000 MST") + " · " + r.ID},
		v.sections(sections[0]), partial(s, "phases", phasesOf(r)), v.sections(sections[1:]...))
}
