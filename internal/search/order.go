package search

import (
	"cmp"
	"math"

	"tacho/store/record"
	"tacho/store/rollup"
)

// ByTime is the column that lists are sorted by, unless another is chosen.
const ByTime = "started_at"

// Columns are those that a list can be sorted by.
func Columns() []string {
	return []string{
		ByTime, "latency_ms", "ttft_ms", "prompt_tokens", "completion_tokens", "reasoning_tokens", "max_tokens",
		"concurrency",
	}
}

// An Order sorts by one of the [Columns], then by time, then by id. Values that are unknown,
// or cannot be true, come last either way.
type Order struct {
	Column    string
	Ascending bool
}

// A Key is a request's place in an [Order].
type Key struct {
	// Value is unknown in the order of time.
	Value record.Opt[float64]
	// At is the start, in microseconds.
	At int64
	ID string
}

// KeyOf returns r's place.
func (o Order) KeyOf(r *record.Request) Key {
	return Key{Value: o.valueOf(r), At: r.StartedAt.UnixMicro(), ID: r.ID}
}

func (o Order) valueOf(r *record.Request) record.Opt[float64] {
	var n record.Opt[int64]
	switch o.Column {
	case "latency_ms":
		return r.LatencyMS
	case "ttft_ms":
		return r.TTFTMS
	case "prompt_tokens":
		n = r.PromptTokens
	case "completion_tokens":
		n = r.CompletionTokens
	case "reasoning_tokens":
		n = r.ReasoningTokens
	case "max_tokens":
		n = r.MaxTokens
	case "concurrency":
		n = r.Concurrency
	}
	n = record.Plausible(n)
	return record.Opt[float64]{V: float64(n.V), Known: n.Known}
}

// sign is 1 if higher values come later, and else -1.
func (o Order) sign() int {
	if o.Ascending {
		return 1
	}
	return -1
}

func (o Order) compare(a, b Key) int {
	return cmp.Or(o.compareMoments(a, b), o.sign()*cmp.Compare(a.ID, b.ID))
}

// compareMoments is compare without the ids.
func (o Order) compareMoments(a, b Key) int {
	return cmp.Or(o.compareValues(a.Value, b.Value), o.sign()*cmp.Compare(a.At, b.At))
}

func (o Order) compareValues(a, b record.Opt[float64]) int {
	switch {
	case a.Known && b.Known:
		return o.sign() * cmp.Compare(a.V, b.V)
	case a.Known:
		return -1
	case b.Known:
		return 1
	}
	return 0
}

// utmost is a value that none comes before.
func (o Order) utmost() record.Opt[float64] {
	if o.Column == ByTime {
		return record.Opt[float64]{}
	}
	return record.Some(math.Inf(-o.sign()))
}

// leadOf returns a value that none of the cell's requests comes before.
func (o Order) leadOf(c *rollup.Cell) record.Opt[float64] {
	var values rollup.Distribution
	exact := false
	switch o.Column {
	case "latency_ms":
		values = c.Timing.Latency.Distribution()
	case "prompt_tokens":
		values = c.Prompts.Distribution()
	case "completion_tokens":
		values = c.Lengths.Distribution()
		exact = true
	case "max_tokens":
		values = c.AllCaps().Distribution()
		exact = true
	default:
		// The other histograms are missing, or hold something else than the column does.
		return o.utmost()
	}
	lead := values.Percentile(100)
	if o.Ascending {
		lead = values.Percentile(0)
	}
	if !exact {
		// Rounding has moved a value by well under this.
		lead.V -= float64(o.sign()) * (0.02*lead.V + 1)
	}
	return lead
}

// A Window is the part of an order that can still get onto a page, with both its ends.
// An end that is nil is open.
type Window struct {
	Order
	First, Last *Key
}
