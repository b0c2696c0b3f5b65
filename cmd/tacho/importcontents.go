package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"tacho/report/unit"
	"tacho/store"
	"tacho/store/exchange"
	"tacho/store/record"
)

// A findingNeed is what a file must show of some request before those findings can be made.
type findingNeed struct {
	what     string
	findings []string
	met      func(*record.Request) bool
}

var findingNeeds = [...]findingNeed{
	{
		what:     "finish_reason",
		findings: []string{"cap_too_tight", "cut_while_thinking", "context_full", "runaway"},
		met:      func(r *record.Request) bool { return r.Truncated.Known },
	},
	{
		what:     "max_tokens or cap_state",
		findings: []string{"cap_too_tight", "cap_ignored", "no_cap"},
		met:      func(r *record.Request) bool { return r.MaxTokens.Known || r.CapState == record.CapNone },
	},
	{
		what:     "reasoning_tokens or answered",
		findings: []string{"cut_while_thinking"},
		met:      func(r *record.Request) bool { return r.ReasoningTokens.Known || r.Answered.Known },
	},
	{
		what:     "status or outcome",
		findings: []string{"failing_requests", "wasted_generation"},
		met:      func(r *record.Request) bool { return r.Outcome != "" },
	},
	{
		what:     "completion_tokens",
		findings: []string{"slower", "sequential_client", "low_utilization"},
		met:      func(r *record.Request) bool { return r.CompletionTokens.Known },
	},
	{
		what:     "ttft_ms or server_queue_ms",
		findings: []string{"saturated"},
		met:      func(r *record.Request) bool { return r.TTFTMS.Known || r.ServerQueueMS.Known },
	},
	{
		what:     "server_load_ms",
		findings: []string{"cold_starts"},
		met:      func(r *record.Request) bool { return r.ServerLoadMS.Known },
	},
	{
		what:     "context_window",
		findings: []string{"prompt_trimmed"},
		met:      func(r *record.Request) bool { return r.ContextWindow.Known },
	},
	{
		what:     "repeated_share",
		findings: []string{"prefix_broken", "cache_missed"},
		met:      func(r *record.Request) bool { return r.RepeatedShare.Known },
	},
	{
		what:     "the server's /metrics",
		findings: []string{"bypass_traffic"},
		met:      func(*record.Request) bool { return false },
	},
}

// importContents is what the requests of a file turned out to hold.
type importContents struct {
	timed, untimed requestTally
	met            [len(findingNeeds)]bool
	// odd counts the outcomes that tacho has no meaning for, such as another log's "error".
	odd        int64
	oddExample record.Outcome
}

type requestTally struct {
	count int64
	span  record.Span
}

func (t *requestTally) add(r *record.Request) {
	arrival := record.Span{From: r.StartedAt, To: r.StartedAt}
	if t.count == 0 {
		t.span = arrival
	}
	t.span = t.span.Cover(arrival)
	t.count++
}

// options give the whole minutes that hold the requests.
func (t *requestTally) options() string {
	const layout = "2006-01-02T15:04Z"
	end := t.span.To.Add(time.Minute)
	return fmt.Sprintf("--from %s --to %s", t.span.From.UTC().Format(layout), end.UTC().Format(layout))
}

func (c *importContents) add(r *record.Request) {
	if r.Untimed() {
		c.untimed.add(r)
		return
	}
	c.timed.add(r)
	for i := range findingNeeds {
		c.met[i] = c.met[i] || findingNeeds[i].met(r)
	}
	switch r.Outcome {
	case "", record.OK, record.ClientLeft, record.Rejected, record.UpstreamError, record.Shutdown:
	default:
		c.odd++
		c.oddExample = cmp.Or(c.oddExample, r.Outcome)
	}
}

func (c *importContents) print(w io.Writer, imported store.Imported) {
	fmt.Fprintf(w, "Imported %s into %s; %s had an id that was already there.\n",
		unit.Of(imported.Added, "request"), imported.Path, unit.Count(imported.Skipped))
	if c.untimed.count > 0 {
		fmt.Fprintf(w, "Without a latency: %s. Those support no finding, and reports do not count them.\n"+
			"To replay them as a workload, run `tacho calibrate` and then: tacho forecast %s\n",
			unit.Of(c.untimed.count, "request"), c.untimed.options())
	}
	if c.timed.count == 0 {
		return
	}
	fmt.Fprintln(w, "The file cannot support these findings:")
	for i, need := range findingNeeds {
		if !c.met[i] {
			fmt.Fprintf(w, "  %s: it lacks %s\n", strings.Join(need.findings, ", "), need.what)
		}
	}
	fmt.Fprintln(w, "To see the rest: tacho report", c.timed.options())
}

func (c *importContents) warn(w io.Writer, reader *exchange.Reader) {
	notes := reader.Notes
	if len(reader.Unknown) > 0 {
		fmt.Fprintf(w, "Skipped keys that are no part of a record: %q\n", slices.Sorted(maps.Keys(reader.Unknown)))
	}
	if c.odd > 0 {
		fmt.Fprintf(w, "Reports will not count as failed %s with an outcome such as %q. "+
			"tacho knows ok, client_left, rejected, upstream_error and shutdown.\n",
			unit.Of(c.odd, "request"), c.oddExample)
	}
	for _, why := range slices.Sorted(maps.Keys(notes.LeftOut)) {
		fmt.Fprintf(w, "Left out %s %s.\n", unit.Of(notes.LeftOut[why], "row"), string(why))
	}
	if notes.Total > notes.Rows {
		fmt.Fprintf(w, "The file has %s of the log's %s rows. Import its other pages too.\n",
			unit.Count(notes.Rows), unit.Count(notes.Total))
	}
	if notes.AssumedUTC {
		fmt.Fprintln(w, "Its times have no zone, and were taken for UTC.")
	}
	if notes.WholeSeconds {
		fmt.Fprintln(w, "Its times are whole seconds, so requests that ran in turn may seem to overlap.")
	}
}
