package rollup

import (
	"math"

	"tacho/store/record"
)

// A Cell sums up the requests of one kind. Its marks say which counts they all have;
// the sum of a count that they lack is 0.
type Cell struct {
	Kind     record.Kind
	Requests int64
	// First and Last are the earliest and the latest start. Times are in microseconds.
	First, Last int64

	Prompt, Cached, Completion, Reasoning int64
	// Drafted and Accepted cover the requests that gave both.
	Drafted, Accepted int64
	Choices           int64
	LongestPrompt     int64
	// Window is the latest context window that was recorded, at WindowAt.
	Window, WindowAt int64

	// Time is the requests' time at the server, and ThoughtTime the part spent thinking.
	Time, ThoughtTime int64
	// ThoughtTimeEstimated is set if some of that was shared out by tokens.
	ThoughtTimeEstimated bool
	// LoadTime is the part spent loading the model.
	LoadTime int64
	// OwnTime divides each request's time by how many shared the server with it.
	OwnTime int64
	// HeldTime is how much the requests added to the time in which their caller had
	// any under way with that model.
	HeldTime int64
	// Alone overlap no other of their caller's. BackToBack began as soon as its last had ended.
	Alone, BackToBack int64
	// Refills began beside others of their caller's, just as one of those began or ended.
	Refills int64
	// Extending are those of BackToBack and Refills whose prompt could hold the last exchange.
	Extending int64
	// ToolCalls ended in one.
	ToolCalls     int64
	SystemPrompts SystemPrompts
	// Prefixes is nil unless the prompts were followed.
	Prefixes *Prefixes

	Timing Timing
	// Lengths are the completion tokens, and stay exact however many there are.
	Lengths                             Counts
	Prompts, Reasonings, ReasoningChars Counts
	// Caps is filled only where they vary.
	Caps Counts
	// These weigh the number of requests that shared the server by each one's
	// uncached prompt tokens, and by its completion tokens.
	PromptSharing, CompletionSharing Sketch
	Points                           Points
}

// A Timing holds durations in milliseconds, and speeds in tok/s.
type Timing struct {
	Latency, FirstToken                  Sketch
	TotalSpeed, AnswerSpeed, DecodeSpeed Sketch
}

func (t *Timing) add(e *entry) {
	t.Latency.add(e.latencyMS, 1)
	t.FirstToken.add(e.firstTokenMS, 1)
	t.TotalSpeed.add(e.totalSpeed, 1)
	t.AnswerSpeed.add(e.answerSpeed, 1)
	t.DecodeSpeed.add(e.decodeSpeed, 1)
}

func (t *Timing) sketches() [5]*Sketch {
	return [...]*Sketch{&t.Latency, &t.FirstToken, &t.TotalSpeed, &t.AnswerSpeed, &t.DecodeSpeed}
}

// maxUnpacked is several times the bytes of the largest sketch that is packed.
const maxUnpacked = 1 << 18

// Merge adds other to t.
func (t *Timing) Merge(other *Timing) {
	from := other.sketches()
	for i, s := range t.sketches() {
		*s = append(*s, *from[i]...)
		if len(*s) > maxUnpacked {
			(*Counts)(s).pack(new(tally), nil)
		}
	}
}

func (t *Timing) pack(using *tally, coarse func(int64) int64) {
	for _, s := range t.sketches() {
		(*Counts)(s).pack(using, coarse)
	}
}

func newCell(kind record.Kind) *Cell {
	return &Cell{Kind: kind, First: math.MaxInt64, Last: math.MinInt64}
}

func (c *Cell) add(e *entry) {
	c.Requests++
	c.First = min(c.First, e.client.From)
	c.Last = max(c.Last, e.client.From)
	c.Prompt += e.prompt.V
	c.Cached += e.cached.V
	c.Completion += e.completion.V
	c.Reasoning += e.reasoning.V
	c.Drafted += e.drafted
	c.Accepted += e.accepted
	c.Choices += e.choices
	c.LongestPrompt = max(c.LongestPrompt, e.prompt.V)
	c.noteWindow(e.window, e.client.From)
	c.Time += e.server.Length()
	c.ThoughtTime += e.thoughtTime
	c.ThoughtTimeEstimated = c.ThoughtTimeEstimated || e.thoughtTimeEstimated
	c.LoadTime += e.loadTime
	c.OwnTime += e.ownTime()
	c.SystemPrompts.Add(e.systemPrompt)
	if e.calledTool {
		c.ToolCalls++
	}

	c.Timing.add(e)
	c.Lengths.addKnown(e.completion)
	c.Prompts.addKnown(e.prompt)
	c.Reasonings.addKnown(e.reasoning)
	c.ReasoningChars.addKnown(e.reasoningChars)
	c.PromptSharing.add(e.roughSharing, e.uncached())
	c.CompletionSharing.add(e.roughSharing, e.completion.V)
	c.Points.add(Point{AtMS: e.client.From / 1000, Prompt: e.prompt, Completion: e.completion, Weight: 1})
}

func (c *Cell) noteWindow(window, at int64) {
	if window > 0 && (c.Window == 0 || at > c.WindowAt || at == c.WindowAt && window > c.Window) {
		c.Window = window
		c.WindowAt = at
	}
}

func (c *Cell) merge(other *Cell) {
	c.Requests += other.Requests
	c.First = min(c.First, other.First)
	c.Last = max(c.Last, other.Last)
	c.Prompt += other.Prompt
	c.Cached += other.Cached
	c.Completion += other.Completion
	c.Reasoning += other.Reasoning
	c.Drafted += other.Drafted
	c.Accepted += other.Accepted
	c.Choices += other.Choices
	c.LongestPrompt = max(c.LongestPrompt, other.LongestPrompt)
	c.noteWindow(other.Window, other.WindowAt)
	c.Time += other.Time
	c.ThoughtTime += other.ThoughtTime
	c.ThoughtTimeEstimated = c.ThoughtTimeEstimated || other.ThoughtTimeEstimated
	c.LoadTime += other.LoadTime
	c.OwnTime += other.OwnTime
	c.HeldTime += other.HeldTime
	c.Alone += other.Alone
	c.BackToBack += other.BackToBack
	c.Refills += other.Refills
	c.Extending += other.Extending
	c.ToolCalls += other.ToolCalls
	c.SystemPrompts.Add(other.SystemPrompts...)

	if other.Prefixes != nil {
		c.prefixes().Merge(other.Prefixes)
	}
	c.Timing.Merge(&other.Timing)
	c.Lengths = append(c.Lengths, other.Lengths...)
	c.Prompts = append(c.Prompts, other.Prompts...)
	c.Reasonings = append(c.Reasonings, other.Reasonings...)
	c.ReasoningChars = append(c.ReasoningChars, other.ReasoningChars...)
	c.PromptSharing = append(c.PromptSharing, other.PromptSharing...)
	c.CompletionSharing = append(c.CompletionSharing, other.CompletionSharing...)
	c.Points = append(c.Points, other.Points...)
	if c.Kind.Cap.State == record.CapVaries {
		c.Caps = append(c.Caps, other.AllCaps()...)
	}
}

// AllCaps returns the requests' caps, whether or not they vary.
func (c *Cell) AllCaps() Counts {
	if c.Kind.Cap.State != record.CapSet {
		return c.Caps
	}
	var caps Counts
	caps.Add(c.Kind.Cap.Tokens, c.Requests)
	return caps
}

// pack makes c small. Lengths and caps stay exact, as advice and lists rest on them.
func (c *Cell) pack(using *tally, how packing) {
	c.Timing.pack(using, how.sketch)
	if c.Prefixes != nil {
		c.Prefixes.pack(using, how)
	}
	c.Lengths.pack(using, nil)
	c.Caps.pack(using, nil)
	c.Prompts.pack(using, how.counts)
	c.Reasonings.pack(using, how.counts)
	c.ReasoningChars.pack(using, how.counts)
	(*Counts)(&c.PromptSharing).pack(using, nil)
	(*Counts)(&c.CompletionSharing).pack(using, nil)
}

// Count returns how many of the cell's requests match q, in whatever span. It is for a
// query with no Combination. It is not exact if q tells apart what the cell has joined.
func (c *Cell) Count(q *record.Query) (n int64, exact bool) {
	exact = !c.hides(q)
	switch {
	case !q.Admits(&c.Kind):
		return 0, exact
	case q.AssumesWindow(&c.Kind):
		for prompt, times := range c.Prompts.Distribution().All() {
			if q.Trims(record.Some(int64(prompt))) {
				n += times
			}
		}
		return n, exact && q.MinTokens == 0 && c.Requests <= exactBins
	case q.MinTokens > 0:
		return c.Lengths.Distribution().AtLeast(float64(q.MinTokens)), exact
	}
	return c.Requests, exact
}

// hides reports whether q asks about a name or a cap that c may hold among others.
func (c *Cell) hides(q *record.Query) bool {
	k := &c.Kind
	if k.Client == record.Others || k.Served == record.Others {
		return q.Preset != nil || q.Client != "" || q.Model != "" && k.Served == record.Others
	}
	if q.Preset == nil || k.Cap.State != record.CapVaries || k.Family(q.Rules) != q.Preset.Family {
		return false
	}
	caps := c.Caps.Distribution()
	for _, chosen := range q.Preset.ChosenCaps {
		if caps.AtLeast(float64(chosen)) > caps.AtLeast(float64(chosen+1)) {
			return true
		}
	}
	return false
}
