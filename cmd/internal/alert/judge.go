package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

const (
	// usualLookBack is how much of the past the rules are given, and longestLookBack how much is kept.
	usualLookBack   = 15 * time.Minute
	longestLookBack = 24 * time.Hour
	// maxQuoted is how many findings one alert spells out.
	maxQuoted = 3
)

// A rule is a kind of finding that is alerted.
type rule struct {
	kind string
	// perClient is set if a client's own requests are enough to judge it.
	perClient bool
	// longest is how far the look back may grow while the alert fires. That keeps the calm
	// before an incident in view, as the measure of what is normal.
	longest time.Duration
	// confirm is set if it fires only once the longest look back agrees. Whether a silence is
	// normal depends on how slow prompts and loads have been, and the last minutes may hold none.
	confirm bool
}

// rules leave out what can wait for the report. That includes cold_starts, which is a
// habit of a server's and no event.
func rules() []rule {
	return []rule{
		{kind: "stalled", longest: longestLookBack, confirm: true},
		{kind: "failing_requests", perClient: true, longest: usualLookBack},
		{kind: "saturated", longest: time.Hour},
	}
}

// A Key names an alert. Upstream is empty for one that is about the whole process.
type Key struct {
	Kind     string `json:"kind"`
	Upstream string `json:"upstream"`
}

// An observation is one judgement's evidence for an alert.
type observation struct {
	Key
	// span is from the incident's start to its last evidence.
	span    record.Span
	message string
}

// A buildFunc is [report.Build].
type buildFunc func(context.Context, report.Source, report.Options) (*report.Report, error)

// lookBack returns how much of the past the rule is given, after its last alert.
func (r rule) lookBack(last alert, now time.Time) time.Duration {
	if last.Firing {
		return min(max(now.Sub(last.Since), 0)+usualLookBack, r.longest)
	}
	return usualLookBack
}

// from returns where the rule's period begins, as far back as can be judged.
func (r rule) from(lookBack time.Duration, last alert, w *window, now time.Time) time.Time {
	available := w.wholeFrom
	if r.perClient {
		available = w.started
	}
	from := latest(now.Add(-lookBack), available)
	// An incident that was resolved is no evidence for the next, or one stray failure would revive it.
	from = latest(from, last.Settled.Add(time.Second))
	// The clock may have been set back to before the window began.
	return earliest(from, now.Add(-time.Second)).UTC()
}

// judge builds a report for each period that a rule asks for, which is mostly one.
func (a *Alerter) judge(ctx context.Context, w *window, known state, now time.Time) (seen []observation) {
	now = now.UTC() // records go by the wall clock, and this drops the monotonic one
	defer w.trim(now.Add(-longestLookBack))
	source := w.source()
	if len(source.requests) == 0 {
		return nil
	}
	findingsFrom := map[time.Time][]report.Finding{}
	look := func(key Key, from time.Time) (observation, bool) {
		if _, built := findingsFrom[from]; !built {
			findingsFrom[from] = a.findings(ctx, source, record.Span{From: from, To: now})
		}
		return observe(key, findingsFrom[from], now)
	}
	for _, r := range rules() {
		key := Key{Kind: r.kind, Upstream: w.upstream}
		last := known.alert(key)
		o, found := look(key, r.from(r.lookBack(last, now), last, w, now))
		if found && r.confirm && !last.Firing {
			o, found = look(key, r.from(r.longest, last, w, now))
		}
		if found {
			seen = append(seen, o)
		}
	}
	return seen
}

// findings are none after a panic, which is logged, and at the exit.
func (a *Alerter) findings(ctx context.Context, source *source, span record.Span) (found []report.Finding) {
	opts := a.opts.Report
	opts.Span = span
	opts.Unfitted = true
	source.watched = span
	a.guard.Do(func() {
		if built, err := a.build(ctx, source, opts); err == nil {
			found = built.Findings
		}
	})
	return found
}

// observe makes one observation of the recent findings of a kind, however many clients have
// one: a server that is down is one alert.
func observe(key Key, findings []report.Finding, now time.Time) (o observation, found bool) {
	recent := slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool {
		return f.Kind != key.Kind || f.Span == nil || now.Sub(f.Span.To) >= resolveAfter
	})
	if len(recent) == 0 {
		return observation{}, false
	}
	o = observation{Key: key, span: *recent[0].Span}
	var messages []string
	for _, f := range recent {
		o.span = o.span.Cover(*f.Span)
		messages = append(messages, unit.Plain(f.Message))
	}
	if more := len(messages) - maxQuoted; more > 0 {
		rest := fmt.Sprintf("`tacho report --since 1h` has %s more.", unit.Count(int64(more)))
		messages = append(messages[:maxQuoted], rest)
	}
	o.message = strings.Join(messages, "\n")
	return o, true
}
