package webui

import (
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report/unit"
	"tacho/store/record"
)

// maxLive is the most requests in flight that are listed, the oldest first.
const maxLive = 200

// A traffic is what is in flight.
type traffic struct {
	Serving bool
	Count   string
	Rows    []liveRow
	More    int
}

type liveRow struct {
	Client, Model, Upstream, Age, Tokens, Cap string
	Phase                                     record.Phase
	So, Limit                                 int64
}

func (s *Server) traffic() traffic {
	if s.opts.Live == nil {
		return traffic{}
	}
	all := s.opts.Live()
	slices.SortFunc(all, func(a, b record.Live) int { return a.StartedAt.Compare(b.StartedAt) })
	t := traffic{Serving: true, Count: unit.Of(int64(len(all)), "request"), More: max(len(all)-maxLive, 0)}
	for _, l := range all[:len(all)-t.More] {
		t.Rows = append(t.Rows, s.liveRowOf(&l))
	}
	return t
}

func (s *Server) liveRowOf(l *record.Live) liveRow {
	limit := string(l.CapState)
	if l.MaxTokens.Known {
		limit = unit.Tokens(l.MaxTokens)
	}
	age := time.Since(l.StartedAt).Round(100 * time.Millisecond)
	return liveRow{
		Client:   s.opts.Report.Rules.Name(&l.Request),
		Model:    l.Model,
		Upstream: l.Upstream,
		Age:      unit.Duration(age.Seconds()),
		Tokens:   unit.About(true, unit.Tokens(l.CompletionTokens)),
		Cap:      limit,
		Phase:    l.Phase,
		So:       l.CompletionTokens.V,
		Limit:    l.MaxTokens.V,
	}
}

func (s *Server) live(v *visit) error {
	heading := page{Title: "Live", Subtitle: "What is in flight now, updated each second", Tab: "live"}
	return s.show(v, heading, partial(s, "live", s.traffic()))
}

func (s *Server) liveRows(c *fiber.Ctx) error {
	return s.templates.ExecuteTemplate(c.Type("html", "utf-8"), "traffic", s.traffic())
}
