package rollup

import "tacho/store/record"

// A Usage is what some requests took of a server.
type Usage struct {
	Requests, Failed, Cut int64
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
	u.Prompt = sumOfKnown(u.Prompt, other.Prompt)
	u.Completion = sumOfKnown(u.Completion, other.Completion)
	u.OwnTime += other.OwnTime
}

func sumOfKnown(a, b record.Opt[int64]) record.Opt[int64] {
	return record.Opt[int64]{V: a.V + b.V, Known: a.Known || b.Known}
}

func usageOf(marks record.Marks, requests, prompt, completion, ownTime int64) *Usage {
	u := &Usage{
		Requests:   requests,
		Prompt:     record.Opt[int64]{V: prompt, Known: marks.Has(record.PromptKnown)},
		Completion: record.Opt[int64]{V: completion, Known: marks.Has(record.CompletionKnown)},
		OwnTime:    ownTime,
	}
	if record.ShowFailed.Holds(marks) {
		u.Failed = requests
	}
	if record.ShowCut.Holds(marks) {
		u.Cut = requests
	}
	return u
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
}

func (m *Merger) addUser(kind *record.Kind, usage *Usage) {
	m.users.get(*kind, func() *UserUsage { return &UserUsage{Kind: *kind} }).Merge(usage)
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
		m.addUser(&u.Kind, &u.Usage)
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
