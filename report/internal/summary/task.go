package summary

import (
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// oneTaskWith reports whether two of a family's variants look like the same work. One client
// often has several tasks, each with a cap of its own, such as chats and their titles.
func (v *Settings) oneTaskWith(other *Settings) bool {
	ours, theirs := v.Requests.systemPrompts(), other.Requests.systemPrompts()
	shared := slices.ContainsFunc(ours, func(prompt string) bool { return slices.Contains(theirs, prompt) })
	// Prompts that hold something like the date tell nothing apart.
	changing := min(len(ours), len(theirs)) >= rollup.KeptSystemPrompts
	if !shared && !changing || !near(v.Requests.meanPrompt(), other.Requests.meanPrompt(), 2) {
		return false
	}
	// A model does not see its cap, but it does see whether to think.
	return v.Thinking != other.Thinking ||
		!v.Requests.farShorterThan(other.Requests) && !other.Requests.farShorterThan(v.Requests)
}

// farShorterThan compares answers. Where many were cut, the rest say little of how long they are.
func (set Set) farShorterThan(other Set) bool {
	cuts := set.Cuts()
	mean := set.meanAnswer()
	return cuts.Rate().V <= 0.2 && mean.Known && 3*mean.V < other.meanAnswer().V
}

// near reports whether nothing shows that two values differ by more than a factor.
func near(a, b Value, factor float64) bool {
	return !a.Known || !b.Known || max(a.V, b.V) <= factor*min(a.V, b.V)
}

// systemPrompts are some of the hashes. "" stands for having none.
func (set Set) systemPrompts() (prompts rollup.SystemPrompts) {
	for _, c := range set {
		prompts.Add(c.SystemPrompts...)
	}
	return prompts
}

func (set Set) meanPrompt() Value {
	known := set.With(record.PromptKnown)
	return Ratio(known.Sum(prompt), known.Count())
}

// meanAnswer leaves out cut answers, of which a few runaways would outweigh the rest.
func (set Set) meanAnswer() Value {
	whole := set.whole()
	return Ratio(whole.Sum(completion), whole.Count())
}
