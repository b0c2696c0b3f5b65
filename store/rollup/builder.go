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
	// grain is the width of its steps.
	grain      int64
	withDetail bool
}

// Band groups concurrencies as 0, 1, 2, 3–4, 5–8 and so on.
func Band(concurrency int64) int64 {
	if concurrency < 1 {
		return 0
	}
	return int64(bits.Len64(uint64(concurrency-1))) + 1
}

func (b *builder) add(e *entry) {
	cell := b.cell(e.kind)
	cell.add(e)
	b.pacer.add(e, cell)

	k := &e.kind
	caller := record.Kind{Upstream: k.Upstream, Caller: k.Caller, Model: k.Model, Served: k.Served}
	if k.Marks.Combines() {
		use := PromptUse{Kind: caller, SystemPrompt: e.systemPrompt, Requests: 1, First: e.client.From}
		use.Kind.Thinking = k.Thinking
		use.Kind.Marks = k.Marks & record.Test
		b.addPrompt(use)
	}
	step := b.overview.addEntry(e, record.Kind{Upstream: k.Upstream, Served: k.Served}, b.grain)
	step.Timing.DecodeSpeed.addKnown(e.decodeSpeed)
	if b.withDetail {
		b.detail.addEntry(e, caller, b.grain)
	}

	// A loose value takes four bytes, and a merged one is counted by its bytes.
	b.loose += 4
	if len(b.cells.rows) > 2*MaxKinds || b.loose%4096 == 0 {
		// Joining replaces the cells that the pacer points to.
		if b.tooManyKeys() {
			b.pacer.settle()
		}
		b.stayBounded()
	}
}

// addEntry returns the entry's step.
func (b *breakdown) addEntry(e *entry, kind record.Kind, grain int64) *Part {
	step := part(&b.steps, kind, interval.Floor(e.client.From, grain))
	step.Requests++
	if e.kind.Marks.Has(record.Failed) {
		return step
	}
	step.Timing.Latency.add(e.latencyMS, 1)
	if e.concurrency > 0 {
		kind.Marks = e.kind.Marks & (record.CompletionEstimated | record.ReasoningEstimated)
		band := part(&b.bands, kind, Band(e.concurrency))
		band.Requests++
		band.Timing.add(e)
	}
	return step
}
