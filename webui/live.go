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
		limit := string(l.CapState)
		if l.MaxTokens.Known {
			limit = unit.Tokens(l.MaxTokens)
		}
		t.Rows = append(t.Rows, liveRow{s.opts.Report.Rules.Name(&l.Request), l.Model, l.Upstream, unit.Duration(time.Since(l.StartedAt).Round(100 * time.Millisecond).Seconds()),
			unit.About(true, unit.Tokens(l.CompletionTokens)), limit, l.Phase, l.CompletionTokens.V, l.MaxTokens.V})
	}
	return t
}

func (s *Server) live(v *visit) error {
	return s.show(v, page{Title: "Live", Subtitle: "What is in flight now, updated each second", Tab: "live"}, partial(s, "live", s.traffic()))
}

func (s *Server) liveRows(c *fiber.Ctx) error {
	return s.templates.ExecuteTemplate(c.Type("html", "utf-8"), "traffic", s.traffic())
}
