package summary

import (
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// ThoughtShare is reasoning ÷ completion tokens, over the n requests that have both.
func (set Set) ThoughtShare() (_ Value, n int64) {
	both := set.With(record.ReasoningKnown | record.CompletionKnown)
	return Ratio(both.Sum(reasoning), both.Sum(completion)), both.Count()
}

// ThoughtTime is the share of the requests' time that was spent thinking. A stream shows
// it; any other reply's time is shared out by tokens, which makes it an estimate.
func (set Set) ThoughtTime() (_ Value, estimated bool) {
	known := set.With(record.ReasoningKnown | record.Generated)
	thinking := known.Sum(func(c *rollup.Cell) int64 { return c.ThoughtTime })
	all := known.Sum(func(c *rollup.Cell) int64 { return c.Time })
	return Ratio(thinking, all), slices.ContainsFunc(known, func(c *rollup.Cell) bool { return c.ThoughtTimeEstimated })
}

// ByThinking returns the ordinary answers that thought, and those that did not.
func (set Set) ByThinking() (on, off Set) {
	answers := set.With(record.Generated | record.ReasoningKnown).
		Without(record.Failed | record.DeliberatelyCapped | record.SeveralChoices)
	return answers.With(record.Thought), answers.Without(record.Thought)
}

// ThoughtEnergyShare is an estimate: the energy not burnt idle, shared out by time.
func (s *Summary) ThoughtEnergyShare() Value {
	var thought, all float64
	for _, m := range s.Machines {
		if m.Energy.GPUs == 0 {
			continue
		}
		spent, _ := m.Requests.ThoughtTime()
		// An idle machine spent nothing on thinking.
		spent.Known = spent.Known || len(m.Requests.Without(record.Scoring)) == 0
		if !spent.Known || !m.Energy.Joules.Known || !m.Energy.IdleJoules.Known {
			return Value{}
		}
		thought += (m.Energy.Joules.V - m.Energy.IdleJoules.V) * spent.V
		all += m.Energy.Joules.V
	}
	return Ratio(thought, all)
}
