package webui

import (
	"net/url"
	"slices"

	"tacho/internal/question"
	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
)

// maxCharted is the most models for which a replay adds the scales that a smooth curve takes.
const maxCharted = 4

// capacity costs little more than the report, as it reuses that one's fit. Only the form replays the whole period.
func (s *Server) capacity(v *visit) error {
	v.respell(forecastKeys())
	asked, err := forecastOptions(v).Question()
	if err != nil {
		return blame(err)
	}
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	h := view.NewHeadroom(r)
	if h.Empty() || len(unmatched(r)) > 0 {
		return s.showWelcome(v, r, "whether the server can take more")
	}
	form := newReplayForm(v)
	var waits []view.Section
	if form.Asked {
		replay, err := s.forecast(v, withChartScales(r, asked))
		if err != nil {
			return err
		}
		h = view.NewReplayedHeadroom(r, replay, asked)
		waits = h.Waits()
	} else if o := h.Drawn(); o != nil {
		curve, err := s.curves.of(v.ctx, r, func() ([]report.Scenario, error) { return o.BusiestHourCurve(v.ctx) })
		if err != nil {
			return err
		}
		waits = []view.Section{h.Curve(curve)}
	}
	form.suggest(h.Drawn(), r.Filter)

	parts := []part{
		v.answer(h.Answer()),
		v.sections(h.Figures()),
		partial(s, "rooms", roomTable{Rows: h.Rows(), Query: v.query}),
		partial(s, "replay", form),
		v.sections(waits...),
		v.sections(h.Findings()),
	}
	if u := h.Uncalibrated(); u != nil {
		parts = append(parts, partial(s, "calibrate", inShell(u.Address, "URL")))
	}
	return s.show(v, page{Report: r}, append(parts, v.sections(h.Details()...))...)
}

func withChartScales(r *report.Report, q report.Question) report.Question {
	var models int
	for _, u := range r.Utilization {
		models += len(u.Models)
	}
	if models > maxCharted && r.Filter.Model == "" || len(r.Utilization) > maxCharted {
		return q
	}
	return question.ForCharts(q)
}

type roomTable struct {
	Rows  []view.RoomRow
	Query url.Values
}

// A replayForm asks for a forecast.
type replayForm struct {
	Query, Scope url.Values
	// Asked is set if any of its fields is.
	Asked bool
	// These are what an empty field stands for.
	BatchLimit, FirstToken, Latency string
	// Filtered is set if a replay would apply a filter that the figures above do not.
	Filtered bool
}

func newReplayForm(v *visit) replayForm {
	v.respell(forecastKeys())
	return replayForm{
		Query:      v.query,
		Scope:      v.scope(),
		Asked:      slices.ContainsFunc(forecastKeys(), v.query.Has),
		BatchLimit: "today's",
		FirstToken: "like 2s",
		Latency:    "like 60s",
	}
}

// suggest shows the values that were used where the fields are empty. o may be nil.
func (f *replayForm) suggest(o *report.Outlook, filter report.Filter) {
	f.Filtered = !f.Asked && filter.Client+filter.User+filter.Model+filter.Conversation != ""
	if o == nil {
		return
	}
	if o.Server != nil && o.Server.BatchLimit.Known {
		f.BatchLimit = unit.Tokens(o.Server.BatchLimit)
	}
	f.FirstToken = "none"
	if o.TargetFirstTokenMS.Known {
		f.FirstToken = unit.Millis(o.TargetFirstTokenMS)
	}
	f.Latency = "none"
	if o.TargetLatencyMS.Known {
		f.Latency = unit.Millis(o.TargetLatencyMS)
	}
}
