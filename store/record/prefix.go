package record

import "math"

// A PromptPart is one of the parts that a server joins into a prompt.
type PromptPart string

// The parts.
const (
	InTools   PromptPart = "tools"
	InSystem  PromptPart = "system"
	InHistory PromptPart = "history"
)

// RepeatedTokens is how many of the prompt's a cache could have served.
func (r *Request) RepeatedTokens() Opt[int64] {
	prompt := Plausible(r.PromptTokens)
	share := r.RepeatedShare
	if !prompt.Known || !share.Known || !(share.V >= 0 && share.V <= 1) {
		return Opt[int64]{}
	}
	return Some(int64(math.Round(share.V * float64(prompt.V))))
}

// minRepeated is the fewest tokens that every cache would keep. They work in blocks.
const minRepeated = 128

func (r *Request) prefixMarks() (m Marks) {
	follows := r.Turn.V > 1
	m.set(Conversing, r.Conversation != "")
	m.set(Follows, follows)
	m.set(BrokeTools, follows && r.PrefixBreak == InTools)
	m.set(BrokeSystem, follows && r.PrefixBreak == InSystem)
	m.set(BrokeHistory, follows && r.PrefixBreak == InHistory)
	repeated := r.RepeatedTokens()
	if !repeated.Known {
		return m
	}
	m |= RepeatKnown
	m.set(Repeats, repeated.V >= minRepeated && 2*repeated.V >= r.PromptTokens.V)
	m.set(Fresh, r.PromptTokens.V >= minRepeated && 5*repeated.V <= r.PromptTokens.V)
	cached := PartOf(r.CachedTokens, r.PromptTokens)
	m.set(Missed, m.Has(Repeats) && cached.Known && 2*cached.V <= repeated.V)
	return m
}
