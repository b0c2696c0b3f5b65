package record

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Unnamed is how a [Query] asks for the client that has no name.
const Unnamed = "(unnamed)"

// A Query is a set of requests: those that started in a span, and pass each of the
// conditions that is set. It is the one predicate by which they are both counted,
// from summaries, and listed.
type Query struct {
	Span Span
	// Rules give the names that Client and Preset go by.
	Rules Rules

	Upstream, Client string
	// Model is the one that was asked for, or the one that answered.
	Model string
	// User is as it is stored, which may be as a hash.
	User         string
	Conversation string
	Show         Selection
	Error        ErrorKind
	// Production leaves out test traffic.
	Production bool
	Preset     *Preset
	// Host admits only its upstreams.
	Host *Host

	// The rest asks for more than a request's [Kind].

	// MinTokens is the fewest completion tokens.
	MinTokens int64
	// Window lets ShowTrimmed judge records that do not say that they ran on Ollama, or
	// with which window.
	Window int64
	// Combination admits only generations that the server took.
	Combination *Combination
	// During narrows the span to parts of it.
	During *Stretches
}

// Stretches are spans that are in order, and do not overlap.
type Stretches []Span

// From returns those that end after t.
func (s Stretches) From(t time.Time) Stretches {
	return s[sort.Search(len(s), func(i int) bool { return s[i].To.After(t) }):]
}

// Contains reports whether t is in one of them.
func (s Stretches) Contains(t time.Time) bool {
	rest := s.From(t)
	return len(rest) > 0 && rest[0].Contains(t)
}

// Matches reports whether r is in the set. It reads the [KindFields].
func (q *Query) Matches(r *Request) bool {
	if !r.Counts() || !q.Span.Contains(r.StartedAt) {
		return false
	}
	kind := r.Kind()
	kind.User = r.User
	kind.Conversation = r.Conversation
	return q.Admits(&kind) &&
		(q.During == nil || q.During.Contains(r.StartedAt)) &&
		Plausible(r.CompletionTokens).V >= q.MinTokens &&
		(!q.AssumesWindow(&kind) || q.Trims(r.PromptTokens)) &&
		(q.Combination == nil || q.Combination.SystemPrompt == r.SystemPrompt)
}

// Admits is Matches as far as a request's kind can tell.
func (q *Query) Admits(k *Kind) bool {
	switch {
	case q.Upstream != "" && q.Upstream != k.Upstream,
		q.Host != nil && !slices.Contains(q.Host.Upstreams, k.Upstream),
		q.Model != "" && !k.UsesModel(q.Model),
		q.User != "" && q.User != k.User,
		q.Conversation != "" && q.Conversation != k.Conversation,
		q.Error != "" && q.Error != k.Error,
		q.Production && k.Marks.Has(Test),
		!q.Show.Holds(k.Marks) && !q.AssumesWindow(k),
		q.Combination != nil && !q.Combination.admits(k),
		q.Preset != nil && !q.Preset.Holds(k, q.Rules):
		return false
	}
	return q.Client == "" || q.Client == cmp.Or(q.Rules.NameOf(k), Unnamed)
}

// AssumesWindow reports whether requests of that kind match only if [Query.Trims] their prompt.
func (q *Query) AssumesWindow(k *Kind) bool {
	mayBeOllama := k.Runtime == "" || k.Runtime == Ollama
	return q.Show == ShowTrimmed && q.Window > 0 && mayBeOllama && !k.Marks.Has(TrimKnown)
}

// Trims is [Request.PromptTrimmed] for a prompt in the query's Window.
func (q *Query) Trims(prompt Opt[int64]) bool {
	assumed := Request{Runtime: Ollama, PromptTokens: prompt, ContextWindow: Some(q.Window)}
	return assumed.PromptTrimmed()
}

// UsesModel reports whether that model was asked for, or answered.
func (k *Kind) UsesModel(name string) bool {
	name = ModelName(name)
	return name == k.Model || name == k.Served
}

// Combines reports whether such a request shows that its [Combination] is in use.
func (m Marks) Combines() bool { return !m.Has(Scoring | Refused | Broken) }

func (c *Combination) admits(k *Kind) bool {
	return k.Marks.Combines() && c.Model == k.Served && c.Thinking == k.Thinking
}

// NameOf is [Rules.Name] for a kind.
func (rules Rules) NameOf(k *Kind) string {
	if k.Client != "" {
		return k.Client
	}
	return rules.Name(&Request{Upstream: k.Upstream, UserAgent: k.UserAgent, Address: k.Address, KeyHash: k.KeyHash})
}

// A Family is the generations among which a change of settings can be seen: those
// with one X-Tacho-Preset header, or else from one client to one model.
type Family struct {
	Upstream, Header, Client, Model string
	// Test traffic and deliberate caps never replace, or mix with, the rest.
	Test, Deliberate bool
}

// Family returns the family of a kind that generates.
func (k *Kind) Family(rules Rules) Family {
	f := Family{
		Upstream:   k.Upstream,
		Header:     k.Preset,
		Test:       k.Marks.Has(Test),
		Deliberate: k.Marks.Has(DeliberatelyCapped),
	}
	if f.Header == "" {
		f.Client = rules.NameOf(k)
		f.Model = k.Model
	}
	return f
}

// A Variant is a cap and a thinking setting.
type Variant struct {
	Cap      Cap
	Thinking string
}

// Variant returns k's, given the caps that its family chose. Any other was computed.
func (k *Kind) Variant(chosenCaps []int64) Variant {
	v := Variant{Cap: k.Cap, Thinking: k.Thinking}
	if k.Cap.State == CapSet && !slices.Contains(chosenCaps, k.Cap.Tokens) {
		v.Cap = Cap{State: CapVaries}
	}
	return v
}

// A Preset is some of a family's variants.
type Preset struct {
	Family
	ChosenCaps []int64
	Variants   []Variant
}

// Holds reports whether requests of that kind belong to p.
func (p *Preset) Holds(k *Kind, rules Rules) bool {
	return k.Upstream == p.Upstream && k.Preset == p.Header && !k.Marks.Has(Scoring) &&
		slices.Contains(p.Variants, k.Variant(p.ChosenCaps)) && k.Family(rules) == p.Family
}
