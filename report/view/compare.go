package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// CompareDocument lays out a comparison: the answer, then each model's figures.
func CompareDocument(r *report.CompareReport) Document {
	all := contrastsOf(r.Comparisons)
	shown := all[:min(len(all), maxRows)]
	answer := Section{Class: answerClass}
	var details []Section
	for _, c := range shown {
		answer.text(c.answer())
		details = append(details, c.details())
	}
	answer.text(when(len(all) == 0, nothingToStudy(r.Filter)))
	answer.text(moreText(len(all) - len(shown)))

	moment := Section{}
	moment.text(join(": ", "Before and after "+unit.Time(r.At, r.Zone), r.Event) + ".")
	method := Section{Title: "How to read this"}
	method.text(when(len(all) > 0,
		"Like for like is one request's speed at equal concurrency and context, so more load is not a slower "+
			"server. The other figures are as people met them, and move with the traffic too."))
	return Document{
		Title:    "tacho compare",
		Subtitle: subtitle(r.Period, r.Filter, r.Zone),
		Sections: present(slices.Concat([]Section{answer, moment}, details, []Section{method})...),
	}
}

// Comparisons says, in a few lines each, what came of the period's changes of environment and notes.
func Comparisons(r *report.Report) Section {
	s := Section{Title: "Before and after"}
	var items []Item
	for _, c := range contrastsOf(r.Comparisons) {
		first := c.metrics[0]
		name := modelName(first.Model) + r.On(first.Upstream)
		items = append(items, Item{
			Tag:  unit.Time(first.At, r.Zone),
			Text: join(" ", "After "+occasion(r, first.Occasion)+":", c.headline(name), c.otherChanges()),
		})
	}
	s.items(items)
	s.text(when(len(items) > 0, "Each side reaches only to the note or change beside it. `tacho compare` splits "+
		"the whole period, so its figures and verdicts can differ; --at or --note chooses its moment."))
	return s
}

// occasion gives only the number of a note, as the report has its text.
func occasion(r *report.Report, o report.Occasion) string {
	for _, n := range r.Notes {
		if name := fmt.Sprint("note ", n.ID.V); strings.HasPrefix(o.Event, name+",") {
			return name
		}
	}
	return o.Event
}

// A contrast is the comparisons of one model on one upstream, across one moment.
type contrast struct {
	name    string
	metrics []report.Comparison
}

func contrastsOf(comparisons []report.Comparison) (all []contrast) {
	severalUpstreams := slices.ContainsFunc(comparisons, func(c report.Comparison) bool {
		return c.Upstream != comparisons[0].Upstream
	})
	for i, c := range comparisons {
		if i == 0 || !sameContrast(comparisons[i-1], c) {
			all = append(all, contrast{name: modelName(c.Model) + when(severalUpstreams, " on "+c.Upstream)})
		}
		last := &all[len(all)-1]
		last.metrics = append(last.metrics, c)
	}
	return all
}

func sameContrast(a, b report.Comparison) bool {
	return a.At.Equal(b.At) && a.Event == b.Event && a.Upstream == b.Upstream && a.Model == b.Model
}

func modelName(model string) string { return cmp.Or(model, "the unnamed model") }

// The metrics that a contrast's sentences single out.
const (
	decodeMetric  = "decode_tok_s"
	prefillMetric = "prefill_tok_s"
	latencyMetric = "latency_ms"
)

// A metricStyle is how one metric is written.
type metricStyle struct {
	label       string
	write       func(report.Figure) string
	likeForLike bool
}

// kind says how the metric is compared.
func (s metricStyle) kind() string {
	if s.likeForLike {
		return "Like for like"
	}
	return "As people met it"
}

func styleOf(metric string) metricStyle {
	in := func(name string) func(report.Figure) string {
		return func(x report.Figure) string { return unit.Number(x, name) }
	}
	switch metric {
	case decodeMetric:
		return metricStyle{label: "Decode speed", write: in("tok/s"), likeForLike: true}
	case prefillMetric:
		return metricStyle{label: "Prefill speed", write: in("tok/s"), likeForLike: true}
	case latencyMetric:
		return metricStyle{label: "Median latency", write: unit.Millis}
	case "ttft_ms":
		return metricStyle{label: "Median first token", write: unit.Millis}
	case "capped_rate":
		return metricStyle{label: "Answers cut", write: unit.Percent}
	case "error_rate":
		return metricStyle{label: "Failed requests", write: unit.Percent}
	case "cache_hit_share":
		return metricStyle{label: "Cache hits", write: unit.Percent}
	case "wh_per_1k_tokens":
		return metricStyle{label: "Energy per 1k tokens", write: in("Wh")}
	}
	return metricStyle{label: metric, write: in("")}
}

func (c contrast) metric(name string) report.Comparison {
	if i := slices.IndexFunc(c.metrics, func(m report.Comparison) bool { return m.Metric == name }); i >= 0 {
		return c.metrics[i]
	}
	return report.Comparison{Verdict: report.Unknown}
}

func (c contrast) answer() string { return join(" ", c.headline(c.name), c.otherChanges(), c.blame()) }

// headline is about decoding, which takes most of an answer's time.
func (c contrast) headline(name string) string {
	d := c.metric(decodeMetric)
	var pace string
	switch {
	case d.Verdict == report.Unknown:
		return join(": ", "tacho cannot tell whether "+name+" got faster or slower", d.Reason) + "."
	case d.Verdict == report.Same:
		pace = "as fast as before"
	case d.Verdict == report.Worse:
		pace = unit.Percent(record.Some(math.Abs(d.Change.V))) + " slower"
	case d.Change.V >= 1:
		pace = times(record.Some(1+d.Change.V)) + " as fast"
	default:
		pace = unit.Percent(d.Change) + " faster"
	}
	return fmt.Sprintf("%s decodes %s, like for like: %s against %s (%s).",
		name, pace, unit.Number(d.After, "tok/s"), unit.Number(d.Before, ""), changeInterval(d))
}

// otherChanges names what else is surely better or worse.
func (c contrast) otherChanges() string {
	named := func(lead string, verdict report.Verdict) string {
		var labels []string
		for _, m := range c.metrics {
			if m.Verdict == verdict && m.Metric != decodeMetric {
				labels = append(labels, strings.ToLower(styleOf(m.Metric).label))
			}
		}
		return when(len(labels) > 0, lead+": "+join(", ", labels...)+".")
	}
	return join(" ", named("Worse", report.Worse), named("Better", report.Better))
}

// blame keeps a longer wait from being taken for a slower server.
func (c contrast) blame() string {
	noSlower := func(metric string) bool {
		verdict := c.metric(metric).Verdict
		return verdict == report.Same || verdict == report.Better
	}
	return when(c.metric(latencyMetric).Verdict == report.Worse && noSlower(decodeMetric) && noSlower(prefillMetric),
		"As the server is no slower, look for more load, or longer prompts or answers.")
}

func (c contrast) details() Section {
	s := Section{Title: c.name, Class: "figures"}
	for _, group := range c.drawn().Groups {
		t := &Table{Names: 2, Head: []string{group.Title, "Verdict", "Before", "After", "Change", "95% interval"}}
		for _, f := range group.Figures {
			t.row(f.Label, string(f.Verdict), f.Before, f.After, f.Change, f.Interval)
		}
		s.table(t, len(t.Rows))
	}
	s.items(c.reasons())
	return s
}

// reasons says why verdicts are unknown, and gives each reason once.
func (c contrast) reasons() (items []Item) {
	var reasons []string
	labels := map[string][]string{}
	for _, m := range c.metrics {
		if m.Verdict != report.Unknown {
			continue
		}
		if labels[m.Reason] == nil {
			reasons = append(reasons, m.Reason)
		}
		labels[m.Reason] = append(labels[m.Reason], strings.ToLower(styleOf(m.Metric).label))
	}
	for _, reason := range reasons {
		which := join(", ", labels[reason]...)
		if len(labels[reason]) == len(c.metrics) {
			which = "every figure"
		}
		items = append(items, Item{Text: join(": ", "Unknown for "+which, reason) + "."})
	}
	return items
}

func signed(change report.Figure) string { return when(change.V > 0, "+") + unit.Percent(change) }

func changeInterval(c report.Comparison) string {
	if !c.Low.Known || !c.High.Known {
		return unit.Unknown
	}
	return signed(c.Low) + " to " + signed(c.High)
}
