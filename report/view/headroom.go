package view

import (
	"cmp"
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// A Headroom lays out the page that says whether the servers can take more.
type Headroom struct {
	r *report.Report
	// replay is nil where the outlooks are the report's own.
	replay *report.ForecastReport
	asked  report.Question
	// rooms are the tightest first.
	rooms []upstreamRoom
}

// An upstreamRoom is the outlook of one model on an upstream.
type upstreamRoom struct {
	*report.Outlook
	kind roomKind
	// use is empty for an upstream that has only an imported workload.
	use *report.Utilization
}

// NewHeadroom goes by the report's replay of each upstream's busiest hour.
func NewHeadroom(r *report.Report) *Headroom {
	h := &Headroom{r: r}
	outlooks := slices.Clone(r.Headroom)
	for _, u := range r.Utilization {
		if slices.ContainsFunc(outlooks, func(o report.Outlook) bool { return o.Upstream == u.Upstream }) {
			continue
		}
		o := report.Outlook{Upstream: u.Upstream}
		if u.PeakConcurrency == 0 {
			o.Doubt = noTrafficDoubt
		} else if len(r.Utilization) == 1 {
			o.Doubt = "too_few_requests"
		}
		outlooks = append(outlooks, o)
	}
	h.judge(outlooks, r.Findings)
	return h
}

// NewReplayedHeadroom goes by a forecast that was asked for, as its command does.
func NewReplayedHeadroom(r *report.Report, replay *report.ForecastReport, asked report.Question) *Headroom {
	if len(replay.Forecasts) == 0 {
		return NewHeadroom(r)
	}
	h := &Headroom{r: r, replay: replay, asked: asked}
	h.judge(replay.Forecasts, nil)
	return h
}

func (h *Headroom) judge(outlooks []report.Outlook, findings []report.Finding) {
	for i := range outlooks {
		o := &outlooks[i]
		room := upstreamRoom{Outlook: o, kind: judgeRoom(findings, o), use: &report.Utilization{}}
		named := func(u report.Utilization) bool { return u.Upstream == o.Upstream }
		if at := slices.IndexFunc(h.r.Utilization, named); at >= 0 {
			room.use = &h.r.Utilization[at]
		}
		h.rooms = append(h.rooms, room)
	}
	slices.SortStableFunc(h.rooms, func(a, b upstreamRoom) int {
		return cmp.Or(compareRooms(findings, a.Outlook, b.Outlook),
			cmp.Compare(busiestHourFigure(b.use).V, busiestHourFigure(a.use).V))
	})
}

// Empty reports whether there is no upstream to speak of.
func (h *Headroom) Empty() bool { return len(h.rooms) == 0 }

// name is as short as tells a room from the others.
func (h *Headroom) name(room upstreamRoom) string {
	switch {
	case h.replay == nil && len(h.rooms) > 1:
		return room.Upstream
	case h.replay == nil && len(room.use.Models) < 2:
		return "the server"
	}
	return modelName(room.Model) + h.r.On(room.Upstream)
}

func (h *Headroom) forecast(room upstreamRoom) forecast {
	f := forecast{Outlook: room.Outlook, asked: h.asked, name: h.name(room), zone: h.r.Zone}
	if h.replay != nil {
		f.filter = h.replay.Filter
	}
	return f
}

// Answer says whether the servers can take more.
func (h *Headroom) Answer() string {
	if len(h.rooms) == 1 {
		return h.answerFor(h.rooms[0])
	}
	var full, unknown []string
	var roomy []upstreamRoom
	for _, room := range h.rooms {
		switch room.kind {
		case saturatedRoom:
			full = append(full, h.name(room)+" (saturated)")
		case beyondTarget:
			full = append(full, h.name(room))
		case someRoom:
			roomy = append(roomy, room)
		default:
			unknown = append(unknown, h.name(room))
		}
	}
	lead := when(len(roomy) == len(h.rooms), "Yes.") + when(len(full) == len(h.rooms), "No.")
	var least string
	if len(roomy) > 0 {
		least = when(len(roomy) > 1, fmt.Sprintf("%d have room. The tightest: ", len(roomy))) +
			h.forecast(roomy[0]).hedgedRoom()
	}
	return join(" ", lead,
		when(len(full) > 0, "There is no room to grow for "+some(full)+"."),
		least,
		when(len(unknown) > 0, "tacho cannot tell for "+some(unknown)+"."))
}

func (h *Headroom) answerFor(room upstreamRoom) string {
	f := h.forecast(room)
	overruling := report.Overruling(h.r.Findings, room.Upstream)
	switch room.kind {
	case saturatedRoom:
		return "No: the server is saturated. " + waited(overruling)
	case stalledRoom, failingRoom, doubtedRoom:
		hour := busiestHourFigure(room.use)
		reason := roomFact(room.kind, f.Outlook).Detail
		return join(" ", "tacho cannot tell whether "+f.name+" can take more: "+reason+".",
			when(hour.Known, "Real utilization was "+busiestHourShare(room.use)+" in the busiest hour."))
	}
	lead := "Yes: "
	switch {
	case h.replay != nil:
		lead = ""
	case room.kind == beyondTarget:
		lead = "No: "
	case room.MaxScaleLow.V < 1:
		lead = "Barely: "
	}
	resized := h.asked.BatchLimit > 0 || h.asked.Replicas > 1
	var caveat string
	if overruling != nil && overruling.Kind == "saturated" && !resized {
		caveat = "But the server was saturated. " + waited(overruling)
	}
	held := f.LimitedBy != "" && f.LimitedBy != limitedByTarget
	return join(" ", lead+f.hedgedRoom(), when(held, "It is held back by "+limitName(f.LimitedBy)+"."), caveat)
}

// hedgedRoom adds how far the figure can be trusted.
func (f forecast) hedgedRoom() string {
	return join(" ", f.room(), when(f.MaxScaleExtrapolated, "That is extrapolated."))
}

func waited(saturation *report.Finding) string {
	return unit.Of(saturation.Requests, "request") + " waited for a slot."
}

func busiestHourFigure(u *report.Utilization) report.Figure {
	if u.BusiestHour == nil {
		return report.Figure{}
	}
	return u.BusiestHour.Real
}

func busiestHourShare(u *report.Utilization) string {
	return realShare(busiestHourFigure(u), u.RealIsUpperBound || u.RealByPhaseIsUpperBound, u.Estimated)
}

// Figures are the headline of a sole upstream.
func (h *Headroom) Figures() Section {
	s := Section{Class: "verdict"}
	if len(h.r.Utilization) != 1 {
		return s
	}
	u := &h.r.Utilization[0]
	tightest := h.rooms[0]
	room := roomFact(tightest.kind, tightest.Outlook)
	room.Detail = join(": ", when(len(u.Models) > 1, tightest.Model), room.Detail)
	room.Label += when(h.replay != nil, ", as replayed")

	hour := Fact{Label: "Busiest hour", Value: "unknown", Detail: "no output was counted"}
	if u.BusiestHour != nil {
		from := "in the hour that got the most work done, from " + unit.Time(u.BusiestHour.From, h.r.Zone)
		hour.Detail = "without the server's capability, tacho cannot tell the utilization " + from
		if u.BusiestHour.Real.Known {
			hour.Value = busiestHourShare(u)
			hour.Detail = "real utilization" + when(u.RealByPhase.Known, " with prompts") + " " + from
		}
	}
	s.facts([]Fact{room, realUtilization(h.r, u), hour})
	return s
}

// A RoomRow is one line of the table of several upstreams or models.
type RoomRow struct {
	// Model is set where the rows are those of models.
	Name, Upstream, Model string
	Room, Detail          string
	Full                  bool
	Real, BusiestHour     string
}

// Rows are the tightest first. There are none if there would be only one.
func (h *Headroom) Rows() (rows []RoomRow) {
	if len(h.rooms) < 2 {
		return nil
	}
	for _, room := range h.rooms {
		fact := roomFact(room.kind, room.Outlook)
		row := RoomRow{
			Name:        h.name(room),
			Upstream:    room.Upstream,
			Room:        fact.Value,
			Detail:      fact.Detail,
			Full:        room.kind <= beyondTarget,
			Real:        realShare(room.use.Real, room.use.RealIsUpperBound, room.use.Estimated),
			BusiestHour: busiestHourShare(room.use),
		}
		if h.replay != nil {
			row.Model = room.Model
		} else if len(room.use.Models) > 1 {
			row.Detail = join(": ", room.Model, row.Detail)
		}
		rows = append(rows, row)
	}
	return rows
}

// Findings are those that bear on capacity.
func (h *Headroom) Findings() Section {
	bearing := *h.r
	bearing.Ignored = nil
	bearing.Findings = slices.DeleteFunc(slices.Clone(h.r.Findings), func(f report.Finding) bool {
		return !slices.Contains([]string{"saturated", "stalled", "low_utilization"}, f.Kind)
	})
	if len(bearing.Findings) == 0 {
		return Section{}
	}
	return Findings(&bearing, "")
}

// drawn is the tightest room that was replayed.
func (h *Headroom) drawn() (room upstreamRoom, found bool) {
	i := slices.IndexFunc(h.rooms, func(room upstreamRoom) bool { return room.BusiestHour != nil })
	if i < 0 {
		return room, false
	}
	return h.rooms[i], true
}

// Drawn is the outlook whose waits the page draws, or nil.
func (h *Headroom) Drawn() *report.Outlook {
	room, _ := h.drawn()
	return room.Outlook
}

// Curve draws scenarios of the [Headroom.Drawn] outlook's busiest hour.
func (h *Headroom) Curve(scenarios []report.Scenario) Section {
	room, found := h.drawn()
	if !found {
		return Section{}
	}
	f := h.forecast(room)
	withCurve := *room.Outlook
	withCurve.Scenarios = scenarios
	f.Outlook = &withCurve
	name := modelName(room.Model) + h.r.On(room.Upstream)
	s := Section{Title: "Waits against load in the busiest hour of " + name, Class: "charts"}
	for _, w := range waits(f.Outlook) {
		c := f.chart(w)
		// Here that line is the p95 itself.
		c.Series = slices.DeleteFunc(c.Series, func(s Series) bool { return s.Style == peak })
		if room.kind != someRoom && room.kind != beyondTarget {
			c.Marks = []Mark{}
		}
		s.chart(c)
	}
	s.text(join(" ",
		"This replays the hour in which the most tokens were asked for, from "+
			unit.Time(room.BusiestHour.From, h.r.Zone)+", on today's server with more or fewer requests.",
		"The shading is each figure's range, and the axis is logarithmic.",
		when(room.OverruledBy == "saturated",
			"It meets its targets there, but one hour's replay does not show another hour's queue.")))
	return s
}

// Waits are the charts and tables of the replay that was asked for.
func (h *Headroom) Waits() []Section {
	room, found := h.drawn()
	if !found {
		return nil
	}
	f := h.forecast(room)
	return []Section{f.charts(), f.scenarios()}
}

// Details say what the drawn forecast rests on, and what a sole upstream is made of.
func (h *Headroom) Details() (sections []Section) {
	if len(h.r.Utilization) == 1 {
		u := &h.r.Utilization[0]
		curves := Curves(h.r, u)
		sections = append([]Section{speedLimitSection(u), hardware(h.r, u, nil)}, curves[:min(len(curves), maxRows)]...)
	}
	sections = append(sections, WhatIf(h.r, len(h.r.Utilization) == 1))
	if room, found := h.drawn(); found {
		basis := h.forecast(room).basis("above")
		basis.Title = "What the forecast rests on"
		sections = append(sections, basis)
	}
	if len(h.r.Utilization) == 1 {
		sections = append(sections, Environment(h.r))
	}
	return sections
}

// Uncalibrated returns a sole upstream of whose capability nothing tells: no setting, calibration or fit. Or nil.
func (h *Headroom) Uncalibrated() *report.Utilization {
	if len(h.r.Utilization) != 1 || h.Drawn() != nil {
		return nil
	}
	u := &h.r.Utilization[0]
	rated := func(m report.ModelUse) bool { return m.TokS.Known && m.Source != report.SourceObserved }
	if slices.ContainsFunc(u.Models, rated) {
		return nil
	}
	return u
}
