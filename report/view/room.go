package view

import (
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// The limits that are worded apart from the rest.
const (
	limitedByBatch  report.Name = "batch_limit"
	limitedByTarget report.Name = "target"
)

// Room is the verdict's line on how much more the busiest hour can take, for a page that has no verdict.
func Room(r *report.Report) Section {
	var s Section
	s.facts(roomToGrow(r))
	return s
}

// roomToGrow says how much more each upstream's busiest hour can take. Where tacho cannot tell, the gaps say why.
func roomToGrow(r *report.Report) (facts []Fact) {
	for i := range r.Headroom {
		o := &r.Headroom[i]
		if o.Doubt != "" {
			continue
		}
		f := room(r, o)
		f.Detail = join(": ", roomSubject(r, o), f.Detail)
		facts = append(facts, f)
	}
	return facts
}

// roomSubject names the model and the upstream, where there are several.
func roomSubject(r *report.Report, o *report.Outlook) string {
	for i := range r.Utilization {
		if u := &r.Utilization[i]; u.Upstream == o.Upstream {
			return join(" ", when(len(u.Models) > 1, modelName(o.Model)), OnUpstream(r, u))
		}
	}
	return ""
}

// room gives way to the findings: a replay of one hour knows nothing of another hour's queue, or of a fault.
func room(r *report.Report, o *report.Outlook) Fact {
	found := func(kind string) bool {
		return slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
			return f.Kind == kind && (f.Upstream == "" || string(f.Upstream) == o.Upstream)
		})
	}
	f := Fact{Label: "Room to grow"}
	switch {
	case found("saturated"):
		f.Value = "none"
		f.Detail = "requests already wait for a slot; `tacho forecast` tries remedies"
	case o.MaxScale.V < 1:
		f.Value = "none"
		f.Detail = "the busiest hour's p95 is already beyond " + targetText(o) + "; see `tacho forecast`"
	case found("stalled"):
		f.Value = "unknown"
		f.Detail = "the server stalled; mend that before adding traffic"
	case found("failing_requests"):
		f.Value = "unknown"
		f.Detail = "requests are failing; mend that, or see `tacho forecast`"
	case o.MaxScale.V >= report.MaxScale:
		f.Value = "≥" + times(o.MaxScale)
		f.Detail = "the busiest hour's traffic" + when(o.MaxScaleExtrapolated, " (extrapolated)") +
			", with p95 within " + targetText(o)
	default:
		f.Value = unit.About(true, times(o.MaxScale))
		f.Detail = fmt.Sprintf("the busiest hour's traffic (%s), with p95 within %s",
			join(", ", scaleRange(o), when(o.MaxScaleExtrapolated, "extrapolated")), targetText(o))
	}
	return f
}

func times(scale report.Figure) string { return unit.Number(scale, "") + "×" }

func scaleRange(o *report.Outlook) string {
	return unit.Number(o.MaxScaleLow, "") + "–" + times(o.MaxScaleHigh)
}

func targetText(o *report.Outlook) string {
	return join(" and ",
		when(o.TargetFirstTokenMS.Known, unit.Millis(o.TargetFirstTokenMS)+" to the first token"),
		when(o.TargetLatencyMS.Known, unit.Millis(o.TargetLatencyMS)+" for an answer"))
}

func limitName(limit report.Name) string {
	switch limit {
	case limitedByBatch:
		return "its batch limit"
	case "kv_cache":
		return "the size of its KV cache"
	case "prefill":
		return "the time that it spends reading prompts"
	case "decode":
		return "its speed of decoding"
	}
	return string(limit)
}
