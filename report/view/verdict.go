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
