package rollup

import "tacho/store/record"

// A Usage is what some requests took of a server.
type Usage struct {
	Requests, Failed, Cut, Abandoned int64
	// BrokenTurns is unknown if no prompt was followed, and CacheMisses also if no reply gave a cached count.
	BrokenTurns, CacheMisses record.Opt[int64]
	// Prompt and Completion are unknown if no request gave them.
	Prompt, Completion record.Opt[int64]
	// OwnTime is as in a [Cell].
	OwnTime int64
}

// Merge adds other to u.
func (u *Usage) Merge(other *Usage) {
	u.Requests += other.Requests
	u.Failed += other.Failed
	u.Cut += other.Cut
	u.Abandoned += other.Abandoned
	u.BrokenTurns = sumOfKnown(u.BrokenTurns, other.BrokenTurns)
	u.CacheMisses = sumOfKnown(u.CacheMisses, other.CacheMisses)
	u.Prompt = sumOfKnown(u.Prompt, other.Prompt)
	u.Completion = sumOfKnown(u.Completion, other.Completion)
	u.OwnTime += other.OwnTime
}

func sumOfKnown(a, b record.Opt[int64]) record.Opt[int64] {
	return record.Opt[int64]{V: a.V + b.V, Known: a.Known || b.Known}
}

func usageOf(marks record.Marks, requests, prompt, completion, ownTime int64) *Usage {
	shown := func(s record.Selection) int64 {
		if s.Holds(marks) {
			return requests
		}
		return 0
	}
	return &Usage{
		Requests:  requests,
		Failed:    shown(record.ShowFailed),
		Cut:       shown(record.ShowCut),
		Abandoned: shown(record.ShowLeft),
		BrokenTurns: record.Opt[int64]{
			V:     shown(record.ShowPrefixBroken),
			Known: marks.Has(record.Conversing | record.RepeatKnown | record.Broke),
		},
		CacheMisses: record.Opt[int64]{
			V:     shown(record.ShowCacheMissed),
			Known: marks.HasAll(record.RepeatKnown | record.CachedKnown),
		},
		Prompt:     record.Opt[int64]{V: prompt, Known: marks.Has(record.PromptKnown)},
		Completion: record.Opt[int64]{V: completion, Known: marks.Has(record.CompletionKnown)},
		OwnTime:    ownTime,
	}
}

// Usage is that of the cell's requests.
func (c *Cell) Usage() *Usage {
	return usageOf(c.Kind.Marks, c.Requests, c.Prompt, c.Completion, c.OwnTime)
}

// A UserUsage is one person's. People are kept apart from cells, which they would multiply.
type UserUsage struct {
	// Kind has only the upstream, caller, models and user. That is [record.Others] for the smallest of too many.
	Kind record.Kind
	Usage
	// Timing has the latencies and first tokens of those that succeeded.
	Timing Timing
}

func (u *UserUsage) add(e *entry) {
	u.Merge(usageOf(e.kind.Marks, 1, e.prompt.V, e.completion.V, e.ownTime()))
	if !e.kind.Marks.Has(record.Failed) {
		u.Timing.Latency.add(e.latencyMS, 1)
		u.Timing.FirstToken.add(e.firstTokenMS, 1)
	}
}

func (u *UserUsage) merge(other *UserUsage) {
	u.Merge(&other.Usage)
	u.Timing.Merge(&other.Timing)
}

func (m *Merger) user(kind record.Kind) *UserUsage {
	return m.users.get(kind, func() *UserUsage { return &UserUsage{Kind: kind} })
}

// maxUsers is how many rows of people a rollup keeps.
const maxUsers = 4000

func (m *Merger) joinSmallUsers() {
	if len(m.users.rows) <= maxUsers {
		return
	}
	for i, u := range m.users.takeLargestFirst(func(u *UserUsage) int64 { return u.OwnTime }) {
		if i >= maxUsers*3/4 && !m.asksFor(u.Kind.User) {
			u.Kind.User = record.Others
		}
		if len(m.users.rows) >= maxUsers*7/8 {
			u.Kind = record.Kind{Upstream: u.Kind.Upstream, User: u.Kind.User}
		}
		m.user(u.Kind).merge(u)
	}
}

func (m *Merger) asksFor(user string) bool { return m.Filter != nil && m.Filter.User == user }

// mayHold reports whether some of r's requests may be that user's.
func (r *Rollup) mayHold(user string) bool {
	for _, u := range r.Users {
		if u.Kind.User == user || u.Kind.User == record.Others {
			return true
		}
	}
	return false
}
