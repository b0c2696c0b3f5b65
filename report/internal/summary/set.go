package summary

import (
	"cmp"
	"math"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Set is some requests, as the cells that hold them. Each cell's caller is a client's name.
type Set []*rollup.Cell

// Where returns the requests whose kind passes.
func (set Set) Where(keep func(*record.Kind) bool) Set {
	var kept Set
	for _, c := range set {
		if keep(&c.Kind) {
			kept = append(kept, c)
		}
	}
	return kept
}

// With returns those that have all of the marks.
func (set Set) With(marks record.Marks) Set {
	return set.Where(func(k *record.Kind) bool { return k.Marks.HasAll(marks) })
}

// WithAny returns those that have any of the marks.
func (set Set) WithAny(marks record.Marks) Set {
	return set.Where(func(k *record.Kind) bool { return k.Marks.Has(marks) })
}

// Without returns those that have none of the marks.
func (set Set) Without(marks record.Marks) Set {
	return set.Where(func(k *record.Kind) bool { return !k.Marks.Has(marks) })
}

// Succeeded leaves out failures, whose latency says how fast they failed.
func (set Set) Succeeded() Set { return set.Without(record.Failed) }

// Any reports whether some request has any of the marks.
func (set Set) Any(marks record.Marks) bool {
	return slices.ContainsFunc(set, func(c *rollup.Cell) bool { return c.Kind.Marks.Has(marks) })
}

// Sum adds a figure up over the cells.
func (set Set) Sum(of func(*rollup.Cell) int64) (sum int64) {
	for _, c := range set {
		sum += of(c)
	}
	return sum
}

// Count is the number of requests.
func (set Set) Count() int64 { return set.Sum(func(c *rollup.Cell) int64 { return c.Requests }) }

// Seconds is the sum of the requests' time at the server.
func (set Set) Seconds() float64 {
	return interval.Seconds(set.Sum(func(c *rollup.Cell) int64 { return c.Time }))
}

// tokens is unknown if there are requests, but none has the count.
func (set Set) tokens(known record.Marks, of func(*rollup.Cell) int64) record.Opt[int64] {
	return record.Opt[int64]{V: set.Sum(of), Known: len(set) == 0 || set.Any(known)}
}

func prompt(c *rollup.Cell) int64     { return c.Prompt }
func cached(c *rollup.Cell) int64     { return c.Cached }
func completion(c *rollup.Cell) int64 { return c.Completion }
func reasoning(c *rollup.Cell) int64  { return c.Reasoning }

// PromptTokens is the sum of those that are known.
func (set Set) PromptTokens() record.Opt[int64] { return set.tokens(record.PromptKnown, prompt) }

// CompletionTokens is the sum of those that are known.
func (set Set) CompletionTokens() record.Opt[int64] {
	return set.tokens(record.CompletionKnown, completion)
}

// ReasoningTokens is the sum of those that are known.
func (set Set) ReasoningTokens() record.Opt[int64] {
	return set.tokens(record.ReasoningKnown, reasoning)
}

// EstimatedShare is the share of completion tokens that are estimates.
func (set Set) EstimatedShare() Value {
	return Ratio(set.With(record.CompletionEstimated).Sum(completion), set.Sum(completion))
}

// CacheHitShare is cached ÷ prompt tokens, over the n requests that give both.
func (set Set) CacheHitShare() (_ Value, n int64) {
	both := set.With(record.PromptKnown | record.CachedKnown)
	return Ratio(both.Sum(cached), both.Sum(prompt)), both.Count()
}

// Sketch merges one histogram of every cell.
func (set Set) Sketch(of func(*rollup.Cell) rollup.Sketch) rollup.Distribution {
	return concatenate(set, of).Distribution()
}

// Counts merges one histogram of every cell.
func (set Set) Counts(of func(*rollup.Cell) rollup.Counts) rollup.Distribution {
	return concatenate(set, of).Distribution()
}

func concatenate[H ~[]byte](set Set, of func(*rollup.Cell) H) H {
	parts := make([]H, len(set))
	for i, c := range set {
		parts[i] = of(c)
	}
	return slices.Concat(parts...)
}

// Latency is in milliseconds.
func (set Set) Latency() rollup.Distribution {
	return set.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.Latency })
}

// Lengths are the completion tokens.
func (set Set) Lengths() rollup.Distribution {
	return set.Counts(func(c *rollup.Cell) rollup.Counts { return c.Lengths })
}

// Prompts are the prompt tokens.
func (set Set) Prompts() rollup.Distribution {
	return set.Counts(func(c *rollup.Cell) rollup.Counts { return c.Prompts })
}

// Points are some or all of the requests, one by one.
func (set Set) Points() rollup.Points {
	return concatenate(set, func(c *rollup.Cell) rollup.Points { return c.Points })
}

// Timing merges the cells'.
func (set Set) Timing() *Timing {
	t := &Timing{}
	for _, c := range set {
		t.add(&c.Timing, c.Kind.Marks)
	}
	return t
}

// Starts runs from the first request's start to the last's.
func (set Set) Starts() interval.Interval {
	starts := interval.Interval{From: math.MaxInt64, To: math.MinInt64}
	for _, c := range set {
		starts.From = min(starts.From, c.First)
		starts.To = max(starts.To, c.Last)
	}
	return starts
}

// latest is the cell of the last request. The set must not be empty.
func (set Set) latest() *rollup.Cell {
	return slices.MaxFunc(set, func(a, b *rollup.Cell) int { return cmp.Compare(a.Last, b.Last) })
}

// A Group is the requests that go by one name.
type Group struct {
	Name string
	Set
}

// Client is a name to group by.
func Client(k *record.Kind) string { return k.Client }

// Upstream is a name to group by.
func Upstream(k *record.Kind) string { return k.Upstream }

// Served is a name to group by: the model that answered.
func Served(k *record.Kind) string { return k.Served }

// Asked is a name to group by: the model that was asked for.
func Asked(k *record.Kind) string { return k.Model }

// GroupBy returns the largest group first, and equal ones by name.
func (set Set) GroupBy(name func(*record.Kind) string) []Group {
	sets := map[string]Set{}
	sizes := map[string]int64{}
	for _, c := range set {
		key := name(&c.Kind)
		sets[key] = append(sets[key], c)
		sizes[key] += c.Requests
	}
	groups := make([]Group, 0, len(sets))
	for key, members := range sets {
		groups = append(groups, Group{Name: key, Set: members})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(sizes[b.Name], sizes[a.Name]), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// Commonest is the name that most requests go by, or "" if there are none.
func (set Set) Commonest(name func(*record.Kind) string) string {
	if len(set) == 0 {
		return ""
	}
	return set.GroupBy(name)[0].Name
}
