// Package summary works out what a period's records mean, from their rollups. It
// applies the names and presets that rollups leave open, and rounds nothing.
package summary

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tacho/internal/contain"
	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// MinAnswers is the fewest answers that a rate is judged on.
	MinAnswers = 30
	// MinCases is the fewest that make a pattern.
	MinCases = 3
)

// Options say what to sum up.
type Options struct {
	// Filter holds the span, the rules, and any upstream, client, user and model. The last three
	// narrow the requests' figures, and leave the hardware's whole.
	Filter record.Query
	Zone   *time.Location
	// Configured returns what the settings say about an upstream.
	Configured func(upstream string) Configured
	Study      Study
	// Unfitted leaves out the models' fits, and all that rests on them.
	Unfitted bool
	// Cuts are moments that will be compared across.
	Cuts   []time.Time
	Bounds Bounds
}

// A Study is how closely a summary looks at the server's speed.
type Study int

// The studies.
const (
	// Routine is a report's.
	Routine Study = iota
	// Thorough takes more samples, where that means reading the rows.
	Thorough
	// ThoroughFiltered takes them from only the requests that pass the filter, however many rows that reads.
	ThoroughFiltered
)

// A Summary describes one period.
type Summary struct {
	Options
	History *History
	// Requests are those that started in the period and pass the filter.
	Requests Set
	// Machines are in order of name.
	Machines []*Machine
	// Timeline is that of all the machines together.
	Timeline *Timeline
	// Presets are those that cut the most answers first.
	Presets []*Preset
	// Bands are the successes' timings by the concurrency at their arrival, lowest first.
	Bands []*Band
	// WhatIfs are the clients that took the longest first.
	WhatIfs         []*WhatIf
	NewCombinations []*NewCombination
	Standings       []Standing
	// Previous has only the headline figures. It is nil if tacho did not run then.
	Previous *Summary

	// Crowded is set if the rarest callers were counted together as [record.Others].
	Crowded bool
	// ChangingPrompts are the clients whose system prompts were too many to tell apart.
	ChangingPrompts []string

	// source has the period's rows.
	source   Source
	families []*family
	prompts  []*rollup.PromptUse
	users    []*rollup.UserUsage
	// activities pass the filter, and have only their client and user.
	activities []*rollup.Activity
	// crowdedPrompts is set if some of those may have lost their models.
	crowdedPrompts bool
	// callers are those behind each name that a rule or their parts gave.
	callers map[string][]record.Caller
	// recounted are the claims that were counted from the rows.
	recounted map[claimKey]*Claim
}

// Build reads the period, and the one before it for comparison.
func Build(ctx context.Context, source Source, opts Options) (*Summary, error) {
	s, previous, err := readBoth(ctx, source, opts)
	if err != nil {
		return nil, err
	}
	s.source = source
	if slices.ContainsFunc(previous.Machines, (*Machine).Watched) {
		s.Previous = previous
	}
	if !opts.Unfitted {
		s.fitModels(previous)
	}
	if opts.Study != Routine {
		return s, nil
	}
	s.Standings = s.standings()
	s.Presets = s.presets(previous)
	s.WhatIfs = s.whatIfs()
	return s, s.findNewCombinations(ctx, source, previous)
}

// fewParts is the most for which time counts for more than memory.
const fewParts = 4

func readBoth(ctx context.Context, source Source, opts Options) (s, previous *Summary, _ error) {
	span := opts.Filter.Span
	before := opts
	before.Filter.Span = record.Span{From: span.From.Add(-span.Duration()), To: span.From}
	if opts.Study != Routine {
		// Comparing and forecasting look at the period alone.
		before.Filter.Span.From = span.From
	}
	facts, err := factsOf(ctx, source, span)
	if err != nil {
		return nil, nil, err
	}
	earlierFacts, err := factsOf(ctx, source, before.Filter.Span)
	if err != nil {
		return nil, nil, err
	}
	parts, err := partsOf(ctx, source, max(facts.Lookback, earlierFacts.Lookback))
	if err != nil {
		return nil, nil, err
	}
	now := newReader(facts, parts, opts, inFull)
	now.studying = now.Summary
	then := newReader(earlierFacts, parts, before, headlines)
	group, groupCtx := errgroup.WithContext(ctx)
	if len(parts) > fewParts {
		// Once the period is read, it is known whose earlier samples are worth keeping.
		group.SetLimit(1)
		then.studying = now.Summary
	}
	for _, r := range []*reader{now, then} {
		// A caller beside the traffic could not contain a panic in these goroutines.
		group.Go(func() error { return contain.Catch(func() error { return r.read(groupCtx, source) }) })
	}
	return now.Summary, then.Summary, group.Wait()
}

// Shrink lets go of what only judging, comparing and replaying need. The web UI keeps several reports, and
// each keeps its summary.
func (s *Summary) Shrink() {
	s.Previous = nil
	s.activities = nil
	s.users = nil
	for _, m := range s.Machines {
		m.traffic = nil
		m.energies = nil
		m.Queue.Incidents = nil
		for _, model := range m.Models {
			model.observations = nil
		}
	}
}

// Machine returns nil for an upstream that was not watched in the period.
func (s *Summary) Machine(upstream string) *Machine {
	byName := func(m *Machine, name string) int { return cmp.Compare(m.Name, name) }
	if i, found := slices.BinarySearchFunc(s.Machines, upstream, byName); found {
		return s.Machines[i]
	}
	return nil
}

// Observed is the time in which any upstream was watched.
func (s *Summary) Observed() interval.Set {
	var all []interval.Interval
	for _, m := range s.Machines {
		all = append(all, m.Observed...)
	}
	return interval.Union(all)
}

// Counters are the sums over the upstreams.
func (s *Summary) Counters() (sum record.Counters) {
	for _, c := range s.History.Facts.Counters {
		if s.includes(c.Upstream) {
			sum.Lost += c.Lost
			sum.Other += c.Other
		}
	}
	return sum
}

func (o *Options) includes(upstream string) bool {
	return o.Filter.Upstream == "" || o.Filter.Upstream == upstream
}

// PicksUpstream reports whether the filter leaves out an upstream that was watched.
func (s *Summary) PicksUpstream() bool { return len(s.History.Upstreams(s.Machines)) > len(s.Machines) }

// On follows a phrase, to tell upstreams apart where there are several.
func (s *Summary) On(upstream string) string {
	if len(s.Machines) > 1 {
		return " on " + upstream
	}
	return ""
}
