package summary

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tacho/report/period"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// minCombination is how many production requests make a combination shipped.
	minCombination = 20
	// A client with more new prompts than this puts something that changes into
	// them, such as the date.
	maxNewPrompts = 3
)

// A NewCombination is a combination that shipped in the period, of parts that had each been
// seen before but never together.
type NewCombination struct {
	record.Combination
	// Upstream and Client are those of its first request in the period.
	Upstream, Client string
	FirstSeen        time.Time

	claim   Claim
	summary *Summary
}

// Claim returns its production requests.
func (n *NewCombination) Claim() *Claim { return n.summary.corrected(new(n.claim)) }

func changingPrompts(uses []*rollup.PromptUse) (clients []string) {
	for _, use := range uses {
		if use.SystemPrompt == record.Others && use.Kind.Client != record.Others {
			clients = append(clients, use.Kind.Client)
		}
	}
	slices.Sort(clients)
	return slices.Compact(clients)
}

// combinations groups the production generations by what they ran with.
func (s *Summary) combinations() map[record.Combination][]*rollup.PromptUse {
	groups := map[record.Combination][]*rollup.PromptUse{}
	for _, use := range s.prompts {
		if use.SystemPrompt != record.Others {
			c := record.Combination{Model: use.Kind.Served, SystemPrompt: use.SystemPrompt, Thinking: use.Kind.Thinking}
			groups[c] = append(groups[c], use)
		}
	}
	return groups
}

func requestsOf(uses []*rollup.PromptUse) (n int64) {
	for _, use := range uses {
		n += use.Requests
	}
	return n
}

func (s *Summary) findNewCombinations(ctx context.Context, source Source, previous *Summary) error {
	seen := &firstSeen{ctx: ctx, source: source}
	earlier := previous.combinations()
	index := indexPrompts(s.prompts)
	for c, uses := range s.combinations() {
		had := requestsOf(earlier[c])
		if had >= minCombination || had+requestsOf(uses) < minCombination {
			continue
		}
		first := seen.at(c.Together(false))
		isNew := func(part record.Sighting) bool { return !seen.before(part, first) }
		if first.Before(previous.Filter.Span.From) || seen.before(c.Together(true), first) ||
			slices.ContainsFunc(c.Parts(), isNew) {
			continue
		}
		pioneer := slices.MinFunc(uses, byFirstUse).Kind
		if !s.settled(seen, pioneer.Client, first) || s.keepsChangingPrompts(seen, index.byClient[pioneer.Client]) {
			continue
		}
		n := &NewCombination{
			Combination: c,
			Upstream:    pioneer.Upstream,
			Client:      pioneer.Client,
			FirstSeen:   first,
			summary:     s,
		}
		n.claim = Claim{Query: s.Filter, N: requestsOf(uses), rough: s.crowdedPrompts || index.mayHide(c)}
		n.claim.Query.Production = true
		n.claim.Query.Combination = &n.Combination
		s.NewCombinations = append(s.NewCombinations, n)
	}
	return seen.err
}

func byFirstUse(a, b *rollup.PromptUse) int { return cmp.Compare(a.First, b.First) }

type promptIndex struct {
	byClient map[string][]*rollup.PromptUse
	// merged has the models and thinking settings of the prompts that are not told apart.
	merged map[record.Combination]bool
}

func indexPrompts(uses []*rollup.PromptUse) promptIndex {
	index := promptIndex{byClient: map[string][]*rollup.PromptUse{}, merged: map[record.Combination]bool{}}
	for _, use := range uses {
		index.byClient[use.Kind.Client] = append(index.byClient[use.Kind.Client], use)
		if use.SystemPrompt == record.Others {
			index.merged[record.Combination{Model: use.Kind.Served, Thinking: use.Kind.Thinking}] = true
		}
	}
	return index
}

// mayHide reports whether some of c's requests may be among the merged.
func (index promptIndex) mayHide(c record.Combination) bool {
	c.SystemPrompt = ""
	return index.merged[c]
}

// settled reports whether the client's first week was over by t.
func (s *Summary) settled(seen *firstSeen, client string, t time.Time) bool {
	t = t.Add(-period.Week + time.Microsecond)
	callers := append(slices.Clip(s.callers[client]), record.Caller{Client: client})
	return slices.ContainsFunc(callers, func(c record.Caller) bool {
		sender := record.Request{Client: c.Client, UserAgent: c.UserAgent, Address: c.Address, KeyHash: c.KeyHash}
		return seen.before(sender.Sender(), t)
	})
}

// keepsChangingPrompts takes one client's uses.
func (s *Summary) keepsChangingPrompts(seen *firstSeen, uses []*rollup.PromptUse) bool {
	if slices.ContainsFunc(uses, func(use *rollup.PromptUse) bool { return use.SystemPrompt == record.Others }) {
		return true
	}
	fresh := map[string]bool{}
	for _, use := range uses {
		if !seen.before(record.PromptSighting(use.SystemPrompt), s.Filter.Span.From) {
			fresh[use.SystemPrompt] = true
		}
	}
	return len(fresh) > maxNewPrompts
}

// firstSeen looks up when things first appeared, and keeps the first error.
type firstSeen struct {
	ctx    context.Context
	source Source
	err    error
}

// at returns the zero time for what never did.
func (f *firstSeen) at(key record.Sighting) (first time.Time) {
	if f.err == nil {
		first, f.err = f.source.FirstSeen(f.ctx, key)
	}
	return first
}

func (f *firstSeen) before(key record.Sighting, t time.Time) bool {
	first := f.at(key)
	return !first.IsZero() && first.Before(t)
}
