package view

import (
	"cmp"
	"fmt"

	"tacho/report"
	"tacho/report/unit"
)

// The limits that are worded apart from the rest.
const (
	limitedByBatch  report.Name = "batch_limit"
	limitedByTarget report.Name = "target"
)

// roomToGrow says how much more each upstream's busiest hour can take. Where tacho cannot tell, the gaps say why.
func roomToGrow(r *report.Report) (facts []Fact) {
	for i := range r.Headroom {
		o := &r.Headroom[i]
		if o.Doubt == "" {
			facts = append(facts, room(r, o))
		}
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

// A roomKind says whether an upstream can take more. They are in order of urgency.
type roomKind int

const (
	saturatedRoom roomKind = iota
	beyondTarget
	stalledRoom
	failingRoom
	someRoom
	doubtedRoom
)

// judgeRoom gives way to the findings, also where there is no forecast.
func judgeRoom(findings []report.Finding, o *report.Outlook) roomKind {
	overruling := report.Overruling(findings, o.Upstream)
	switch {
	case overruling != nil && overruling.Kind == "saturated":
		return saturatedRoom
	case o.MaxScale.Known && o.MaxScale.V < 1:
		return beyondTarget
	case overruling != nil && overruling.Kind == "stalled":
		return stalledRoom
	case overruling != nil:
		return failingRoom
	case o.MaxScale.Known:
		return someRoom
	}
	return doubtedRoom
}

// compareRooms puts the tighter first.
func compareRooms(findings []report.Finding, a, b *report.Outlook) int {
	scale := func(o *report.Outlook) float64 {
		if o.OverruledBy != "" {
			// Its replay had found room for today's traffic at least.
			return 1
		}
		return o.MaxScale.V
	}
	// Replays that found no end all have the same scale, and show the low end of their range.
	return cmp.Or(cmp.Compare(judgeRoom(findings, a), judgeRoom(findings, b)), cmp.Compare(scale(a), scale(b)),
		cmp.Compare(a.MaxScaleLow.V, b.MaxScaleLow.V))
}

// roomFact is the figure and its reason, without a next step.
func roomFact(kind roomKind, o *report.Outlook) Fact {
	f := Fact{Label: "Room to grow", Value: "unknown"}
	switch {
	case kind == saturatedRoom:
		f.Value = "none"
		f.Detail = "requests already wait for a slot"
	case kind == beyondTarget:
		f.Value = "none"
		f.Detail = "the busiest hour's p95 is already beyond " + targetText(o)
	case kind == stalledRoom:
		f.Detail = "the server stalled; mend that before adding traffic"
	case kind == failingRoom:
		f.Detail = "requests are failing; mend that"
	case kind == doubtedRoom:
		f.Detail = lacking(o)
	case o.MaxScale.V >= report.MaxScale:
		f.Value = "≥" + leastScale(o)
		f.Detail = "the busiest hour's traffic" + when(o.MaxScaleExtrapolated, " (extrapolated)") +
			", with p95 within " + targetText(o)
	default:
		f.Value = unit.About(true, times(o.MaxScale))
		f.Detail = fmt.Sprintf("the busiest hour's traffic (%s), with p95 within %s",
			join(", ", scaleRange(o), when(o.MaxScaleExtrapolated, "extrapolated")), targetText(o))
	}
	return f
}

// room is the verdict's line on one outlook, with the next step.
func room(r *report.Report, o *report.Outlook) Fact {
	kind := judgeRoom(r.Findings, o)
	f := roomFact(kind, o)
	f.Detail = join(": ", roomSubject(r, o), f.Detail)
	f.Detail += map[roomKind]string{
		saturatedRoom: "; `tacho forecast` tries remedies",
		beyondTarget:  "; see `tacho forecast`",
		failingRoom:   ", or see `tacho forecast`",
	}[kind]
	return f
}

// lacking says in a clause what an outlook would need to have numbers.
func lacking(o *report.Outlook) string {
	switch o.Doubt {
	case "too_few_requests":
		return fmt.Sprintf("a forecast takes %d answers with counted tokens, since the environment or the speed "+
			"last changed", report.MinFitted)
	case "never_batched":
		return "requests hardly ever ran together, so nothing shows how the server batches"
	case "poor_fit":
		return "a replay misses what happened by " + unit.Percent(o.FitError) +
			"; the batch_limit and kv_tokens settings may mend that"
	case "no_calibration":
		return "an imported workload is replayed against a calibration, and there is none"
	case "workload":
		return "the period has an imported workload, which is replayed only when asked"
	case noTrafficDoubt:
		return "no request came in this period"
	}
	return "only the busiest few upstreams are replayed together; choose this one"
}

// noTrafficDoubt is that of an upstream which the report had nothing to replay of.
const noTrafficDoubt report.Name = "no_traffic"

func times(scale report.Figure) string { return unit.Number(scale, "") + "×" }

// leastScale is what can be promised when a replay found no end: the slowest server that the data allow
// may take far less.
func leastScale(o *report.Outlook) string { return times(o.MaxScaleLow.Or(o.MaxScale)) }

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
