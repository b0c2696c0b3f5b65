package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"tacho/report/period"
	"tacho/report/unit"
	"tacho/store/record"
)

const (
	// minCombination is how many production requests make a combination shipped.
	minCombination = 20
	// A client with more new prompts than this, or more prompts in all, puts
	// something that changes into them, such as the date.
	maxNewPrompts, maxPrompts = 3, 100
)

// A novelty is a combination that shipped in the period.
type novelty struct {
	record.Combination
	samples []*sample
	first   time.Time
}

func newCombinations(d *dataset, r *Report) (found []Finding) {
	for _, n := range d.novelties {
		s, prompt := n.samples[0], "no system prompt"
		if n.SystemPrompt != "" {
			prompt = "system prompt " + n.SystemPrompt[:min(len(n.SystemPrompt), 6)]
		}
		requests, client := int64(len(n.samples)), d.clients.text(s.client)
		f := finding(Medium, requests, evidence{"requests": exactly(requests), "first_seen_unix": exactly(n.first.Unix())},
			"%s: %s with %s and thinking %s was first seen on %s, and served %s. Each part had been seen before, but never together; check that the combination was tested.",
			client, n.Model, prompt, cmp.Or(n.Thinking, "left to the server"), unit.Time(n.first, r.Zone), unit.Of(requests, "request"))
		f.Upstream, f.Client = Name(d.upstreamNames.text(s.upstream)), Name(client)
		found = append(found, *f)
	}
	return found
}

// combinations groups the production generations by what they ran with.
func (d *dataset) combinations() map[record.Combination][]*sample {
	out := map[record.Combination][]*sample{}
	generations := where(d.selected, func(s *sample) bool { return production(s) && !s.is(isEmbedding|rejected|upstreamError) })
	for key, samples := range groupBy(generations, func(s *sample) [3]name { return [3]name{s.served, s.system, s.thinking} }) {
		if !slices.Contains(key[:], tooMany) {
			out[record.Combination{Model: d.models.text(key[0]), SystemPrompt: d.prompts.text(key[1]), Thinking: d.labels.text(key[2])}] = samples
		}
	}
	return out
}

// An archive looks up when things were first seen, and keeps the first error.
type archive struct {
	ctx    context.Context
	source Source
	err    error
}

// before reports whether key was seen before t.
func (a *archive) before(key record.Sighting, t time.Time) bool {
	first := a.first(key)
	return !first.IsZero() && first.Before(t)
}

func (a *archive) first(key record.Sighting) (first time.Time) {
	if a.err == nil {
		first, a.err = a.source.FirstSeen(a.ctx, key)
	}
	return first
}

func (d *dataset) findNovelties(ctx context.Context, source Source, earlier *history) error {
	a := &archive{ctx: ctx, source: source}
	for c, samples := range d.combinations() {
		if had := earlier.combinations[c]; had >= minCombination || had+len(samples) < minCombination {
			continue
		}
		first := a.first(c.Together(false))
		if first.Before(d.span.From.Add(-d.span.Duration())) || a.before(c.Together(true), first) ||
			slices.ContainsFunc(c.Parts(), func(part record.Sighting) bool { return !a.before(part, first) }) {
			continue
		}
		if client := samples[0].client; d.settled(a, client, first) && !d.keepsChangingPrompts(a, client) {
			d.novelties = append(d.novelties, novelty{c, samples, first})
		}
	}
	return a.err
}

// settled reports whether the client's first week was over by t.
func (d *dataset) settled(a *archive, client name, t time.Time) bool {
	t = t.Add(-period.Week + time.Microsecond)
	for parts, named := range d.clientsByParts {
		if named == client && a.before((&record.Request{UserAgent: parts.agent, Address: parts.address, KeyHash: parts.key}).Sender(), t) {
			return true
		}
	}
	return a.before((&record.Request{Client: d.clients.text(client)}).Sender(), t)
}

func (d *dataset) keepsChangingPrompts(a *archive, client name) bool {
	prompts := groupBy(where(d.selected, func(s *sample) bool { return s.client == client && production(s) }), func(s *sample) name { return s.system })
	if len(prompts) > maxPrompts {
		return true
	}
	maps.DeleteFunc(prompts, func(prompt name, _ []*sample) bool {
		return a.before(record.PromptSighting(d.prompts.text(prompt)), d.span.From)
	})
	return len(prompts) > maxNewPrompts
}
