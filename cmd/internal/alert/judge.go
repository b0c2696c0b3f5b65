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
	// lookBack is how much of the past the rules are given.
	lookBack = 15 * time.Minute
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
}

// rules leave out what can wait for the report. That includes cold_starts, which is a
// habit of a server's and no event.
func rules() []rule {
	return []rule{
		{kind: "stalled", longest: 24 * time.Hour},
		{kind: "failing_requests", perClient: true, longest: lookBack},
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

// lookFrom returns where the period that a rule judges begins, given its last alert.
func (r rule) lookFrom(last alert, w *window, now time.Time) time.Time {
	from := now.Add(-lookBack)
	if last.Firing {
		from = latest(earliest(from, last.Since.Add(-lookBack)), now.Add(-r.longest))
	}
	// An incident that was resolved is no evidence for the next, or one stray failure would revive it.
	from = latest(from, last.Settled.Add(time.Second))
	if r.perClient {
		return latest(from, w.started)
	}
	return latest(from, w.wholeFrom)
}

// judge builds a report for each period that a rule asks for, which is mostly one, and
// then forgets what none of them needs.
func (a *Alerter) judge(ctx context.Context, w *window, known state, now time.Time) (seen []observation) {
	horizon := now.Add(-lookBack)
	kindsFrom := map[time.Time][]string{}
	for _, r := range rules() {
		last := known.alert(Key{Kind: r.kind, Upstream: w.upstream})
		// Records go by the wall clock, which can be set back to before the window began.
		from := earliest(r.lookFrom(last, w, now.Round(0)), now.Round(0).Add(-time.Second)).UTC()
		kindsFrom[from] = append(kindsFrom[from], r.kind)
		horizon = earliest(horizon, from)
	}
	defer w.trim(horizon)

	source := w.source()
	if len(source.requests) == 0 {
		return nil
	}
	for from, kinds := range kindsFrom {
		opts := a.opts.Report
		opts.Span = record.Span{From: from, To: now.UTC()}
		source.watched = opts.Span
		var built *report.Report
		err := a.guard.Run(func() (err error) {
			built, err = a.build(ctx, source, opts)
			return err
		})
		if err != nil {
			continue // it was a panic, which is logged, or the exit
		}
		for _, kind := range kinds {
			if o, found := observe(Key{Kind: kind, Upstream: w.upstream}, built.Findings, now); found {
				seen = append(seen, o)
			}
		}
	}
	return seen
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
