package rollup

import (
	"math/bits"

	"tacho/internal/interval"
	"tacho/store/record"
)

// A builder sums up the requests that start in one span, which it is given in order.
type builder struct {
	Merger
	pacer pacer
	turns turns
	span  interval.Interval
	// grain is the width of its steps.
	grain      int64
	withDetail bool
	routes     map[record.Kind]*route
}

// A route remembers the rows that requests of one kind are added to. Kinds are large
// keys, and looking each of the rows up would cost more than all the rest.
type route struct {
	cell             *Cell
	prompts          map[string]*PromptUse
	overview, detail partRoute
}

// A partRoute is a route's part in one breakdown.
type partRoute struct {
	step  *Part
	bands []*Part
}

// Band groups concurrencies as 0, 1, 2, 3–4, 5–8 and so on.
func Band(concurrency int64) int64 {
	if concurrency < 1 {
		return 0
	}
	return int64(bits.Len64(uint64(concurrency-1))) + 1
}

func (b *builder) add(e *entry) {
	if b.asksFor(e.user) {
		e.kind.User = e.user
	}
	if b.follows(e.conversation) {
		e.kind.Conversation = e.conversation
	}
	to := b.routeOf(&e.kind)
	to.cell.add(e)
	if e.kind.Marks.Has(record.Conversing | record.RepeatKnown) {
		to.cell.prefixes().add(e, b.turns.follow(e))
	}
	b.pacer.add(e, to.cell)

	k := &e.kind
	caller := e.caller()
	caller.User = k.User
	caller.Conversation = k.Conversation
	if e.user != "" {
		person := caller
		person.User = e.user
		b.user(person).add(e)
	}
	if k.Marks.Combines() {
		b.countPrompt(e, &caller, to)
	}
	step := interval.Floor(e.client.From, b.grain)
	b.overview.addEntry(e, &record.Kind{Upstream: k.Upstream, Served: k.Served}, step, &to.overview)
	to.overview.step.Timing.DecodeSpeed.add(e.decodeSpeed, 1)
	if b.withDetail {
		b.detail.addEntry(e, &caller, step, &to.detail)
	}

	// A loose value takes four bytes, and a merged one is counted by its bytes.
	b.loose += 4
	if b.tooManyKeys() {
		// Joining replaces the rows that these point to.
		b.pacer.settle()
		clear(b.routes)
	}
	b.stayBounded()
}

func (b *builder) follows(conversation string) bool {
	return b.Filter != nil && b.Filter.Conversation == conversation
}

func (b *builder) routeOf(kind *record.Kind) *route {
	to := b.routes[*kind]
	if to == nil {
		to = &route{cell: b.cell(*kind), prompts: map[string]*PromptUse{}}
		b.routes[*kind] = to
	}
	return to
}

// routedPrompts is how many a route remembers. A caller with more seldom repeats them.
const routedPrompts = 8

func (b *builder) countPrompt(e *entry, caller *record.Kind, to *route) {
	if use := to.prompts[e.systemPrompt]; use != nil {
		use.Requests++
		return
	}
	first := PromptUse{Kind: *caller, SystemPrompt: e.systemPrompt, Requests: 1, First: e.client.From}
	first.Kind.Thinking = e.kind.Thinking
	first.Kind.Marks = e.kind.Marks & record.Test
	use := b.addPrompt(first)
	if len(to.prompts) < routedPrompts {
		to.prompts[e.systemPrompt] = use
	}
}

func (b *breakdown) addEntry(e *entry, kind *record.Kind, step int64, to *partRoute) {
	if to.step == nil || to.step.At != step {
		to.step = part(&b.steps, *kind, step)
	}
	to.step.Requests++
	if e.kind.Marks.Has(record.Failed) {
		return
	}
	to.step.Timing.Latency.add(e.latencyMS, 1)
	if e.concurrency == 0 {
		return
	}
	band := Band(e.concurrency)
	for int64(len(to.bands)) <= band {
		to.bands = append(to.bands, nil)
	}
	if to.bands[band] == nil {
		marked := *kind
		marked.Marks = e.kind.Marks & (record.CompletionEstimated | record.ReasoningEstimated)
		to.bands[band] = part(&b.bands, marked, band)
	}
	to.bands[band].Requests++
	to.bands[band].Timing.add(e)
}
