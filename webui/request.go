package webui

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/gofiber/fiber/v2"

	"tacho/internal/search"
	"tacho/report/slowness"
	"tacho/report/view"
	"tacho/store/record"
)

// A phase is a part of one request's time. From and Width are in percent.
type phase struct {
	Name, Class, Took string
	From, Width       float64
}

func phasesOf(r *record.Request) (phases []phase) {
	var from float64
	until := func(name, class string, end record.Opt[float64]) {
		if to := min(end.V, r.LatencyMS.V); end.Known && to > from {
			phases = append(phases, phase{
				Name:  name,
				Class: class,
				Took:  view.Took(record.Some(to - from)),
				From:  100 * from / r.LatencyMS.V,
				Width: 100 * (to - from) / r.LatencyMS.V,
			})
			from = to
		}
	}
	if !r.TTFTMS.Known {
		// One bar that fills the width would say nothing.
		return nil
	}
	until("Wait", "waited", r.TTFTMS)
	if r.ReasoningTokens.V > 0 {
		until("Thinking", "thinking", r.FirstAnswerMS.Or(r.LatencyMS))
	}
	until("Answer", "ran", r.LatencyMS)
	return phases
}

// A requestPage is what the page of one request draws.
type requestPage struct {
	Phases []phase
	// Picture is nil for a request whose time is not known.
	Picture      *picture
	Conversation string
}

func (s *Server) request(v *visit) error {
	id := v.query.Get("id")
	var r *record.Request
	err := s.searching(v.ctx, func(source Source) (err error) {
		r, err = source.Request(v.ctx, id)
		return err
	})
	if err != nil {
		return err
	}
	if r == nil {
		message := fmt.Sprintf("id: no request has the id %q; it may have been pruned", id)
		return fiber.NewError(http.StatusNotFound, message)
	}
	r.Client = s.opts.Report.Rules.Name(r)
	p := page{
		Title:    "Request from " + cmp.Or(r.Client, "an unnamed client"),
		Subtitle: r.StartedAt.In(v.zone()).Format("2006-01-02 15:04:05.000 MST") + " · " + r.ID,
	}
	if r.User != "" {
		p.Subtitle = "For " + r.User + " · " + p.Subtitle
	}
	body := requestPage{Phases: phasesOf(r)}
	if r.Conversation != "" {
		body.Conversation = conversationLink(r, v.scope())
	}
	var around *slowness.Surroundings
	if r.LatencyMS.V > 0 && r.LatencyMS.V <= record.Millis(record.MaxLatency).V {
		var others *company
		if around, others, err = s.investigate(v, r); err != nil {
			return err
		}
		body.Picture = new(others.picture(v, r))
	}
	sections := view.Request(r)
	return s.show(v, p, v.answer(slowness.Explain(r, around)), v.sections(sections[0]), partial(s, "request", body),
		v.sections(sections[1:]...))
}

// investigate finds the requests that r is judged by, and those that ran beside it.
func (s *Server) investigate(v *visit, r *record.Request) (around *slowness.Surroundings, others *company, err error) {
	rules := s.opts.Report.Rules
	around = &slowness.Surroundings{}
	err = s.searching(v.ctx, func(source Source) (err error) {
		if around.Own, around.All, err = search.Peers(v.ctx, source, r, rules); err != nil {
			return err
		}
		others, err = companyOf(v.ctx, source, r, rules)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	around.Busiest = others.busiest()
	around.Queued = others.queuedDuring
	return around, others, nil
}
