package summary

import (
	"slices"

	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// Prefixes merges the cells'.
func (set Set) Prefixes() *rollup.Prefixes {
	sum := &rollup.Prefixes{}
	for _, c := range set {
		if c.Prefixes != nil {
			sum.Merge(c.Prefixes)
		}
	}
	return sum
}

// RepeatedShare is what a cache could have served of the prompts that were followed.
func (set Set) RepeatedShare() Value {
	known := set.With(record.RepeatKnown)
	return Ratio(known.Prefixes().Repeated, known.Sum(prompt))
}

// MinTurns is the fewest that a client's habit, or its luck with the cache, is judged on.
const MinTurns = 20

// Conversations describe those that had more than one turn.
type Conversations struct {
	// Count is how many had their second turn in the period, and Turns is all of theirs in it.
	Count, Turns int64
	// MedianTurns is the most that half of them reached.
	MedianTurns, MostTurns record.Opt[int64]
}

// Conversations goes by how many turns there were of each number, so a retry counts as one more.
func (set Set) Conversations() Conversations {
	turns := set.Prefixes().Turns.Distribution()
	c := Conversations{Turns: turns.AtLeast(2)}
	if c.Turns == 0 {
		return c
	}
	c.Count = max(turns.AtLeast(2)-turns.AtLeast(3), 1)
	c.Turns += turns.AtLeast(2) - turns.AtLeast(3)
	c.MostTurns = turns.Tokens(100)
	for number, reached := range turns.All() {
		if number > 1 && 2*reached >= c.Count {
			c.MedianTurns = record.Some(int64(number))
		}
	}
	return c
}

// ReadingSeconds is the server's time for so many prompt tokens of the requests' model.
func (m *Machine) ReadingSeconds(set Set, tokens int64) Value {
	model := m.models[set.Commonest(Served)]
	if model == nil || model.Fit == nil {
		return Value{}
	}
	perToken := model.Fit.Costs[perf.PerPromptToken] + model.Fit.Costs[perf.PerPreparedToken]
	return Value{V: perToken * float64(tokens), Known: perToken > 0}
}

// A CacheEvidence is how it is known what a server's cache served.
type CacheEvidence int

// The kinds of evidence, the best first.
const (
	NoEvidence CacheEvidence = iota
	ByReplies
	ByCounters
	ByFirstTokens
)

// MissedShare is how much of the prompts' repeats the server read again.
func (m *Machine) MissedShare(repeats Set) (Value, CacheEvidence) {
	if told := repeats.With(record.CachedKnown); 2*told.Count() > repeats.Count() {
		return Ratio(told.Prefixes().Missed, told.Prefixes().Repeated), ByReplies
	}
	// The counters are of all clients together. Hits of prompts that were not followed can only hide misses.
	silent := m.Requests.silentOnCache()
	could := Ratio(silent.Prefixes().Repeated, silent.Sum(prompt))
	if m.silentHits.Known && could.V > 0.1 {
		return record.Some(max(1-m.silentHits.V/could.V, 0)), ByCounters
	}
	if share := m.missedByFirstTokens(repeats); share.Known {
		return share, ByFirstTokens
	}
	return Value{}, NoEvidence
}

// UncheckedRepeats counts the prompts that repeated others, if they are many and nothing shows what the cache served.
func (m *Machine) UncheckedRepeats() int64 {
	repeats := m.Requests.With(record.Repeats).Without(record.Test)
	if _, evidence := m.MissedShare(repeats); evidence != NoEvidence || repeats.Count() < MinTurns-1 {
		return 0
	}
	return repeats.Count()
}

// missedByFirstTokens sets the repeats' time for each prompt token beside that of fresh prompts. Both must be
// long enough to be mostly reading, and those that queued or held their tokens back say nothing.
func (m *Machine) missedByFirstTokens(repeats Set) Value {
	const fewest, shortestMS = 3, 200
	model := repeats.Commonest(Served)
	fresh := m.Requests.With(record.Fresh).Where(func(k *record.Kind) bool { return k.Served == model })
	perToken := func(set Set) (ms float64, times rollup.Distribution) {
		set = slices.DeleteFunc(set.Succeeded().Without(record.Loaded), func(c *rollup.Cell) bool {
			return c.Prefixes == nil || 10*c.Prefixes.HeldBack > c.Requests
		})
		times = set.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.FirstToken })
		return Ratio(times.Median().V, set.Prompts().Median().V).V, times
	}
	freshMS, freshTimes := perToken(fresh)
	repeatMS, repeatTimes := perToken(repeats)
	queued := m.Queue.Incidents.Arrived().With(record.Repeats).Count()
	share := repeats.RepeatedShare().V
	read := (Ratio(repeatMS, freshMS).V - (1 - share)) / share
	farShorter := 2*repeats.Prompts().Median().V < fresh.Prompts().Median().V
	switch {
	case freshTimes.N < fewest || repeatTimes.N < fewest || 4*queued > repeats.Count():
		return Value{}
	// A short prompt's time is mostly overhead, which makes it look slow to read.
	case read >= 0.5 && (repeatTimes.Median().V < shortestMS || farShorter):
		return Value{}
	case read < 0.5 && freshTimes.Median().V < shortestMS && repeatTimes.Median().V >= shortestMS:
		return Value{}
	}
	return record.Some(min(max(read, 0), 1))
}
