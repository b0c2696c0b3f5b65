package view

import (
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Verdict is the few lines that a reader wants first.
func Verdict(r *report.Report) Section {
	s := Section{Class: "verdict"}
	s.facts(slices.Concat(
		ofEachUpstream(r, realUtilization, func(u *report.Utilization) report.Figure { return u.Real }),
		[]Fact{cutAnswers(r), thinkingShare(r), latency(r), traffic(r)},
		ofEachUpstream(r, busy, func(u *report.Utilization) report.Figure { return u.Busy }),
		leastRoom(r)))
	s.text(when(filtersRequests(r),
		"Utilization, busy time, GPU and energy cover all traffic; the filter narrows the rest."))
	return s
}

// unmatchedFilter is the kind of gap that lists the names which a filter could have been.
const unmatchedFilter = "filter"

// Empty says how to get traffic into a report that has none.
func Empty(r *report.Report) Section {
	s := Section{Title: "No requests in this period"}
	if r.Filter != (report.Filter{}) {
		s.text("None matches the filter: " + filterText(r.Filter, ", ") + ".")
		for _, gap := range r.NotMeasured {
			s.text(when(gap.Kind == unmatchedFilter, gap.Message))
		}
		s.text(when(len(s.Blocks) == 1,
			"Run `tacho report` without --client, --user, --model and --upstream to see the names in use."))
		return s
	}
	if r.Period.ObservedS > 0 {
		s.text(noTraffic(r) + " Check that your clients use the base URL that `tacho serve` printed.")
		return s
	}
	s.text("Start `tacho serve --upstream http://127.0.0.1:8000` in front of your server, " +
		"and give your clients the base URL that it prints. " +
		"For older traffic, widen the period: --since 30d. To see a full report now, run `tacho demo`.")
	return s
}

func noTraffic(r *report.Report) string {
	if r.Period.ObservedS == 0 {
		return "No requests were recorded in this period."
	}
	return "tacho ran for " + unit.Duration(r.Period.ObservedS) + ", and no request came through it."
}

// OnUpstream tells upstreams apart where there are several. A nil u stands for all together.
func OnUpstream(r *report.Report, u *report.Utilization) string {
	if u == nil {
		return "on all " + unit.Of(int64(len(r.Utilization)), "upstream")
	}
	return strings.TrimPrefix(r.On(u.Upstream), " ")
}

func realShare(share report.Figure, upperBound, estimated bool) string {
	return when(upperBound && share.Known, "at most ") + unit.About(estimated, unit.Percent(share))
}

func previousUse(r *report.Report, upstream string) report.PreviousUtilization {
	if r.Previous != nil {
		for _, u := range r.Previous.Utilization {
			if u.Upstream == upstream {
				return u
			}
		}
	}
	return report.PreviousUtilization{}
}

func realUtilization(r *report.Report, u *report.Utilization) Fact {
	f := Fact{
		Label:    "Real utilization",
		Value:    realShare(u.Real, u.RealIsUpperBound, u.Estimated),
		Requests: requestsWith("upstream", u.Upstream),
	}
	speed := unit.About(u.Estimated, unit.Number(u.EffectiveTokS, "tok/s"))
	switch {
	case !u.EffectiveTokS.Known:
		f.Value = "unknown"
		f.Detail = "no output was counted"
	case !u.Real.Known:
		f.Value = "unknown"
		f.Detail = speed + " of an unknown capability: run `tacho calibrate`"
	case len(u.Models) == 1:
		m := &u.Models[0]
		f.Detail = fmt.Sprintf("%s of a possible %s (%s)", speed, capabilityText(&m.Capability, ""),
			capabilitySource(&m.Capability))
	default:
		f.Detail = speed + " from " + unit.Of(int64(len(u.Models)), "model")
	}
	f.gauge("Real", u.Real)
	if promptsMatter(u) {
		f.Detail = withPrompts(u) + " with prompts; " + f.Detail
		f.gauge("Prompts", u.RealByPhase)
	}
	f.Detail = join(": ", OnUpstream(r, u), f.Detail) + busiestHour(u) +
		when(u.GPUUtil.Known, "; the driver says "+unit.Percent(u.GPUUtil))
	f.gauge("Driver", u.GPUUtil)
	if was := previousUse(r, u.Upstream); was.Real.Known {
		f.Before = realShare(was.Real, was.RealIsUpperBound, r.Previous.Estimated)
	}
	return f
}

// busiestHour is what room is judged by. It is left out where it is much like the whole period.
func busiestHour(u *report.Utilization) string {
	hour := u.BusiestHour
	if hour == nil || !u.Real.Known || hour.Real.V <= 1.1*max(u.Real.V, u.RealByPhase.V) {
		return ""
	}
	return "; " + busiestHourShare(u) + " in its busiest hour"
}

// promptsMatter reports whether reading prompts took enough time to change the headline.
func promptsMatter(u *report.Utilization) bool {
	return u.RealByPhase.Known && u.RealByPhase.V > 1.1*u.Real.V
}

func withPrompts(u *report.Utilization) string {
	return realShare(u.RealByPhase, u.RealByPhaseIsUpperBound || u.RealIsUpperBound, u.Estimated)
}

func capabilityText(c *report.Capability, name string) string {
	return unit.About(c.Source == report.SourceFitted, unit.Number(c.TokS, name))
}

func capabilitySource(c *report.Capability) string {
	switch c.Source {
	case report.SourceObserved:
		return "the best seen so far"
	case report.SourceFitted:
		return "estimated from when traffic filled the server"
	case report.SourceCalibrated:
		return "calibrated with " + shape(c.Calibration) + when(c.Calibration.Stale != "", "; stale")
	}
	return string(c.Source)
}

func interval(c *report.CutRate) string {
	return when(c.Answers > 0, unit.Percent(c.RateLow)+"–"+unit.Percent(c.RateHigh))
}

// countOf words a count, unless it is 0.
func countOf(n int64, what string) string { return when(n > 0, unit.Count(n)+" "+what) }

func causes(c *report.CutRate) string {
	return join(", ",
		countOf(c.ByCause[record.ByRequestCap], "by max_tokens"),
		countOf(c.ByCause[record.ByContext], "by the context window"),
		countOf(c.ByCause[record.ByServerLimit], "by a server limit"),
		countOf(c.ByCause[record.ByUnknown], "by an unknown limit"),
		countOf(c.BeforeAnswer, "before any answer"))
}

func cutDetail(c *report.CutRate) string {
	if c.Answers == 0 {
		return "no finished answers"
	}
	share := fmt.Sprintf("%s of %s (95%% interval %s)", unit.Count(c.Capped), unit.Count(c.Answers), interval(c))
	return join(": ", share, causes(c))
}

func cutAnswers(r *report.Report) Fact {
	c := &r.Capped
	f := Fact{
		Label:    "Answers cut",
		Value:    unit.Percent(c.Rate),
		Requests: requestsWith("show", "cut"),
		Detail:   cutDetail(&c.CutRate),
	}
	if r.Previous != nil && r.Previous.CappedRate.Known {
		f.Before = unit.Percent(r.Previous.CappedRate)
		f.gauge("Now", c.Rate)
		f.gauge("Before", r.Previous.CappedRate)
	}
	return f
}

func thinkingShare(r *report.Report) Fact {
	t := &r.Thinking
	f := Fact{
		Label:    "Thinking",
		Value:    unit.About(t.Estimated, unit.Percent(t.TokenShare)),
		Requests: requestsWith("show", "thought"),
		Detail:   "not known for any request",
	}
	if t.TokenShare.Known {
		f.Detail = fmt.Sprintf("of tokens (%s) and %s of the time, over %s",
			unit.About(t.Estimated, unit.Tokens(r.Totals.ReasoningTokens)),
			unit.About(t.TimeEstimated, unit.Percent(t.TimeShare)), unit.Of(t.Requests, "request"))
	}
	if p := r.Previous; p != nil && p.ThinkingShare.Known {
		f.gauge("Now", t.TokenShare)
		f.gauge("Before", p.ThinkingShare)
		f.Before = unit.About(p.ThinkingEstimated, unit.Percent(p.ThinkingShare))
	}
	return f
}

func latency(r *report.Report) Fact {
	total := r.Latency.Total
	first := r.Latency.FirstToken
	f := Fact{
		Label:    "Latency",
		Value:    unit.Millis(total.P50),
		Requests: requestsWith("sort", "latency_ms"),
		Detail:   "no request succeeded",
	}
	if total.N > 0 {
		f.Detail = join("; ",
			fmt.Sprintf("median of %s; p95 %s, p99 %s", unit.Count(total.N), unit.Millis(total.P95),
				unit.Millis(total.P99)),
			when(first.N > 0, "first token "+unit.Millis(first.P50)))
	}
	if r.Previous != nil && r.Previous.Latency.N > 0 {
		f.Before = unit.Millis(r.Previous.Latency.P50)
	}
	return f
}

func traffic(r *report.Report) Fact {
	t := &r.Totals
	generated := unit.About(t.EstimatedShare.V > 0, unit.Tokens(t.CompletionTokens))
	tokens := join(", ",
		when(t.CompletionTokens.Known, generated+" tokens generated"),
		when(t.PromptTokens.Known, unit.Tokens(t.PromptTokens)+" in prompts"))
	troubles := join(", ",
		countOf(t.UpstreamErrors, "failed"),
		countOf(t.Rejected, "rejected"),
		countOf(t.ClientLeft, "abandoned"),
		countOf(t.Shutdown, "cut by a shutdown"),
		countOf(t.LostRecords, "more not recorded"))
	f := Fact{
		Label:    "Requests",
		Value:    unit.Count(t.Requests),
		Requests: requestsWith(),
		Detail:   join("; ", tokens, troubles),
	}
	if r.Previous != nil {
		f.Before = requestsBefore(r)
	}
	return f
}

// requestsBefore gives rates too, if tacho saw so much more of one period that the counts do not compare.
func requestsBefore(r *report.Report) string {
	count := unit.Count(r.Previous.Requests)
	now, then := r.Period.ObservedS, r.Previous.Period.ObservedS
	if min(now, then) >= 0.9*max(now, then) {
		return count
	}
	text := count + " in " + unit.Duration(then) + " observed"
	const hour = 3600
	if min(now, then) < hour {
		return text
	}
	hourly := func(requests int64, seconds float64) string {
		return unit.Number(record.Some(unit.Round(float64(requests)*hour/seconds, 3)), "")
	}
	return fmt.Sprintf("%s, %s an hour against %s now", text,
		hourly(r.Previous.Requests, then), hourly(r.Totals.Requests, now))
}

func busy(r *report.Report, u *report.Utilization) Fact {
	f := Fact{
		Label: "Busy",
		Value: unit.Percent(u.Busy),
		Detail: join(": ",
			OnUpstream(r, u),
			fmt.Sprintf("of the time; mean concurrency %s, peak %d", unit.Number(u.MeanConcurrency, ""),
				u.PeakConcurrency)),
	}
	if was := previousUse(r, u.Upstream); was.Busy.Known {
		f.Before = unit.Percent(was.Busy)
	}
	return f
}

// NotMeasured lists what the figures leave out. In a fleet, where each upstream may have the same gap,
// the first of a kind stands for the rest.
func NotMeasured(r *report.Report) Section {
	if !Fleet(r) {
		return gapList(r.NotMeasured)
	}
	var first []report.Gap
	counts := map[string]int64{}
	for _, gap := range r.NotMeasured {
		if counts[gap.Kind] == 0 {
			first = append(first, gap)
		}
		counts[gap.Kind]++
	}
	for i, gap := range first {
		more := counts[gap.Kind] - 1
		first[i].Message += when(more > 0, " And "+unit.Count(more)+" more like it.")
	}
	s := gapList(first)
	s.text(when(len(first) < len(r.NotMeasured), "Filter by an upstream for its own; --format json has them all."))
	return s
}

func gapList(gaps []report.Gap) Section {
	s := Section{Title: "Not measured", Class: "quiet"}
	var items []Item
	for _, gap := range gaps {
		items = append(items, Item{Text: gap.Message})
	}
	s.items(items)
	return s
}
