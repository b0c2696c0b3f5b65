package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// ForecastDocument lays out a forecast: the answer, then each model's figures. Its tables have the scales
// that q asks about, and its charts all that r has.
func ForecastDocument(r *report.ForecastReport, q report.Question) Document {
	shown := r.Forecasts[:min(len(r.Forecasts), maxRows)]
	severalUpstreams := slices.ContainsFunc(r.Forecasts, func(o report.Outlook) bool {
		return o.Upstream != r.Forecasts[0].Upstream
	})
	answer := Section{Class: answerClass}
	var details []Section
	for i := range shown {
		o := &shown[i]
		f := forecast{
			Outlook: o,
			asked:   q,
			name:    modelName(o.Model) + when(severalUpstreams, " on "+o.Upstream),
			filter:  r.Filter,
			zone:    r.Zone,
		}
		answer.text(f.answer())
		if o.Doubt == "" {
			basis := f.basis("with --target-first-token and --target-latency")
			details = append(details, f.charts(), f.scenarios(), basis)
		}
	}
	answer.text(when(len(shown) == 0, nothingToStudy(r.Filter)))
	answer.text(moreText(len(r.Forecasts) - len(shown)))
	return Document{
		Title:    "tacho forecast",
		Subtitle: subtitle(r.Period, r.Filter, r.Zone),
		Sections: present(append([]Section{answer}, details...)...),
	}
}

// A forecast is one model's outlook, with what it takes to word it.
type forecast struct {
	*report.Outlook
	asked  report.Question
	name   string
	filter report.Filter
	zone   *time.Location
}

// traffic names what is scaled.
func (f forecast) traffic() string {
	traffic := "today's traffic"
	if f.WorkloadRequests > 0 {
		traffic = "the imported workload"
	}
	return traffic +
		when(f.filter.Client != "", " from "+f.filter.Client) +
		when(f.filter.User != "", " for "+f.filter.User)
}

// scalesSome reports whether only some senders' requests grow. The times are still those of all.
func (f forecast) scalesSome() bool { return f.filter.Client != "" || f.filter.User != "" }

// p95 names what the targets are for.
func (f forecast) p95() string {
	return "the busiest hour's p95" + when(f.scalesSome(), ", of everyone's requests,")
}

// heading names the table or the chart of a wait.
func (f forecast) heading(w wait) string { return w.name + when(f.scalesSome(), ", everyone's") }

// subject names the server as it was asked about.
func (f forecast) subject() string {
	changes := join(" and ",
		when(f.asked.Replicas > 1, unit.Of(int64(f.asked.Replicas), "replica")),
		when(f.asked.BatchLimit > 0, "a batch limit of "+unit.Count(int64(f.asked.BatchLimit))))
	return join(", ", when(changes != "", "With "+changes), f.name)
}

func (f forecast) answer() string {
	if f.Doubt != "" {
		return "No forecast for " + f.name + ". " + f.Message
	}
	return join(" ", f.room(),
		when(f.MaxScaleExtrapolated, "That is extrapolated; `tacho calibrate` would measure it."),
		f.limit())
}

// room says how much it can take, where there is no doubt.
func (f forecast) room() string {
	target := targetText(f.Outlook)
	var room string
	switch {
	case f.LimitedBy == limitedByTarget:
		return fmt.Sprintf("%s cannot meet a p95 of %s at any load, as requests take longer even alone. "+
			"Give a longer target.%s", f.subject(), target, when(f.scalesSome(), " It is for everyone's requests."))
	case f.MaxScale.V >= report.MaxScale:
		room = fmt.Sprintf("can take at least %s %s, with %s within %s. tacho tries up to %s.",
			leastScale(f.Outlook), f.traffic(), f.p95(), target, times(f.MaxScale))
	case f.MaxScale.V >= 1:
		room = fmt.Sprintf("can take about %s %s (%s), with %s within %s.",
			times(f.MaxScale), f.traffic(), scaleRange(f.Outlook), f.p95(), target)
	case f.MaxScale.V > 0:
		room = fmt.Sprintf("has no room to grow: only about %s %s (%s) keeps %s within %s.",
			times(f.MaxScale), f.traffic(), scaleRange(f.Outlook), f.p95(), target)
	default:
		room = fmt.Sprintf("has no room to grow: even a small part of %s leaves %s beyond %s.",
			f.traffic(), f.p95(), target)
	}
	return f.subject() + " " + room
}

// limit says what holds the server back, and which option tries the remedy.
func (f forecast) limit() string {
	if f.LimitedBy == "" || f.LimitedBy == limitedByTarget {
		return ""
	}
	next := fmt.Sprintf("--replicas %d tries another server", max(f.asked.Replicas, 1)+1)
	if f.LimitedBy == limitedByBatch && f.Server != nil && f.Server.BatchLimit.Known {
		next = fmt.Sprintf("--batch-limit %d tries a higher one", 2*f.Server.BatchLimit.V)
	}
	return "It is held back by " + limitName(f.LimitedBy) + "; " + next + "."
}

func (f forecast) scenarios() Section {
	s := Section{Title: "Waits on " + f.name, Class: "figures"}
	asked := slices.DeleteFunc(slices.Clone(f.Scenarios), func(s report.Scenario) bool {
		return len(f.asked.Scales) > 0 && s.Scale != 1 && !slices.Contains(f.asked.Scales, s.Scale)
	})
	for _, w := range waits(f.Outlook) {
		t := &Table{Names: 1, Head: []string{f.heading(w), "Median", "Range", "p95", "Range"}}
		for _, scenario := range asked {
			label := join(", ", when(scenario.Overloaded, "overloaded"), when(scenario.Extrapolated, "extrapolated"))
			met := w.of(scenario)
			t.row(join(" ", times(record.Some(scenario.Scale)), label),
				unit.Millis(met.P50.Value), timeRange(met.P50), unit.Millis(met.P95.Value), timeRange(met.P95))
		}
		s.table(t, len(t.Rows))
	}
	s.text("Each row replays the whole period with that multiple of " + f.traffic() + ", 1× too." +
		when(f.scalesSome(), " The other traffic stays as it is, and the times are those of everyone's requests."))
	s.text(when(slices.ContainsFunc(asked, func(s report.Scenario) bool { return s.Overloaded }),
		"Overloaded: in the busiest hour requests come faster than they finish, so waits grow while the rush lasts."))
	s.text(when(slices.ContainsFunc(asked, func(s report.Scenario) bool { return s.Extrapolated }),
		"Extrapolated: more would run at once than tacho has seen on this server."))
	return s
}

// A wait is one of the two times that are forecast.
type wait struct {
	name   string
	target report.Figure
	of     func(report.Scenario) report.ForecastTimes
	// busiest is the p95 that the target is for.
	busiest func(report.Scenario) report.Figure
}

func waits(o *report.Outlook) []wait {
	return []wait{
		{
			name:    "Whole answer",
			target:  o.TargetLatencyMS,
			of:      func(s report.Scenario) report.ForecastTimes { return s.LatencyMS },
			busiest: func(s report.Scenario) report.Figure { return s.BusiestLatencyMS },
		},
		{
			name:    "First token",
			target:  o.TargetFirstTokenMS,
			of:      func(s report.Scenario) report.ForecastTimes { return s.FirstTokenMS },
			busiest: func(s report.Scenario) report.Figure { return s.BusiestFirstTokenMS },
		},
	}
}

func timeRange(e report.Estimate) string {
	if !e.Low.Known || !e.High.Known {
		return unit.Unknown
	}
	low := unit.Millis(e.Low)
	high := unit.Millis(e.High)
	_, sharedUnit, _ := strings.Cut(high, " ")
	return strings.TrimSuffix(low, " "+sharedUnit) + "–" + high
}

// basis is what a reader needs to decide how far to trust the forecast. how says where targets are given.
func (f forecast) basis(how string) Section {
	s := Section{Title: "What it rests on"}
	server := f.Server
	if server == nil {
		return s
	}
	facts := []Fact{
		{
			Label:  "Model's error",
			Value:  unit.Percent(f.FitError),
			Detail: "is how far a replay of what happened missed it",
		},
		{
			Label: "Fitted to",
			Value: unit.Of(int64(server.Requests), "sample"),
			Detail: fmt.Sprintf("since %s, with up to %s decoding at once",
				unit.Time(server.Since, f.zone), unit.Number(server.SeenRunning, "")),
		},
	}
	if f.WorkloadRequests > 0 {
		facts = []Fact{
			{Label: "Model's error", Value: "unknown", Detail: "as the workload has no timings to check it against"},
			{Label: "Workload", Value: unit.Of(f.WorkloadRequests, "request"), Detail: "none waiting on another"},
			{
				Label: "Fitted to",
				Value: "a calibration",
				Detail: fmt.Sprintf("of %s, with up to %s decoding at once",
					unit.Time(server.Since, f.zone), unit.Number(server.SeenRunning, "")),
			},
		}
	}
	facts = append(facts,
		limitFact("Batch limit", server.BatchLimit, record.TraitBatchLimit, server),
		limitFact("KV cache tokens", server.KVTokens, record.TraitKVTokens, server))
	if hour := f.BusiestHour; hour != nil {
		// Under a queue that is earlier than the hour in which the most was done, which utilization is of.
		asked := "from " + unit.Time(hour.From, f.zone) + ", when the most tokens were asked of this model"
		facts = append(facts, Fact{Label: "Busiest hour", Detail: asked})
	}
	s.facts(facts)
	s.text(when(f.asked.TargetFirstToken == 0 && f.asked.TargetLatency == 0,
		"The targets are tacho's own, from an idle server's times. Give yours "+how+"."))
	return s
}

func limitFact(label string, limit record.Opt[int64], key record.TraitKey, server *report.FittedServer) Fact {
	f := Fact{Label: label, Value: unit.Tokens(limit), Detail: "in the replay"}
	switch {
	case !limit.Known:
		f.Value = "unknown"
		f.Detail = fmt.Sprintf("so none was replayed; the %s setting gives it", key)
	case slices.Contains(server.Inferred, key):
		f.Value = unit.About(true, f.Value)
		f.Detail = fmt.Sprintf("inferred from the traffic; the %s setting gives the real one", key)
	}
	return f
}
