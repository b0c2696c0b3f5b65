package webui

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/gofiber/fiber/v2"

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
	id := v.query.Get("id")
	r, err := source.Request(v.ctx, id)
	if err != nil {
		return err
	}
	if r == nil {
		message := fmt.Sprintf("id: no request has the id %q; it may have been pruned", id)
		return fiber.NewError(http.StatusNotFound, message)
	}
	r.Client = s.opts.Report.Rules.Name(r)
	sections := view.Request(r)
	p := page{
		Title:    "Request from " + cmp.Or(r.Client, "an unnamed client"),
		Subtitle: r.StartedAt.Local().Format("2006-01-02 15:04:05.000 MST") + " · " + r.ID,
		Tab:      "requests",
	}
	if r.User != "" {
		p.Title += ", for " + r.User
	}
	return s.show(v, p, v.sections(sections[0]), partial(s, "phases", phasesOf(r)), v.sections(sections[1:]...))
}
