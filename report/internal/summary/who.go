package summary

import (
	"cmp"
	"maps"
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A Sender is a client or a person, with what their requests took.
type Sender struct {
	Name string
	rollup.Usage
	// OwnTimes divide OwnTime by upstream.
	OwnTimes map[string]int64
	// Cells are a client's requests. People are not in cells.
	Cells Set

	timings []*rollup.Timing
}

// Waits are the latencies and the times to the first token of its requests that succeeded, in milliseconds.
func (s *Sender) Waits() (latency, firstToken rollup.Distribution) {
	var latencies, firstTokens rollup.Sketch
	for _, t := range s.timings {
		latencies = append(latencies, t.Latency...)
		firstTokens = append(firstTokens, t.FirstToken...)
	}
	return latencies.Distribution(), firstTokens.Distribution()
}

type senders map[string]*Sender

// add returns the sum.
func (all senders) add(name, upstream string, usage *rollup.Usage) *Sender {
	if all[name] == nil {
		all[name] = &Sender{Name: name, OwnTimes: map[string]int64{}}
	}
	all[name].Merge(usage)
	all[name].OwnTimes[upstream] += usage.OwnTime
	return all[name]
}

// ranked has those that took the most first, and [record.Others] last.
func (all senders) ranked() []*Sender {
	rank := func(s *Sender) int64 {
		if s.Name == record.Others {
			return -1
		}
		return s.OwnTime
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *Sender) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Name, b.Name))
	})
}

// Clients are those that pass the filter, the heaviest first.
func (s *Summary) Clients() []*Sender {
	all := senders{}
	for _, c := range s.Requests {
		client := all.add(cmp.Or(c.Kind.Client, record.Unnamed), c.Kind.Upstream, c.Usage())
		client.Cells = append(client.Cells, c)
		if !c.Kind.Marks.Has(record.Failed) {
			client.timings = append(client.timings, &c.Timing)
		}
	}
	return all.ranked()
}

// Users are the people that pass the filter, the heaviest first. Requests without one are left out.
func (s *Summary) Users() []*Sender { return s.usersOf(&s.Filter) }

func (s *Summary) usersOf(filter *record.Query) []*Sender {
	all := senders{}
	for _, u := range s.users {
		if filter.Admits(&u.Kind) {
			user := all.add(u.Kind.User, u.Kind.Upstream, &u.Usage)
			user.timings = append(user.timings, &u.Timing)
		}
	}
	return all.ranked()
}

// UserNames lists the period's people, whatever the filter's client, user and model.
func (s *Summary) UserNames() (names []string) {
	for _, u := range s.usersOf(&record.Query{Upstream: s.Filter.Upstream}) {
		if u.Name != record.Others {
			names = append(names, u.Name)
		}
	}
	return names
}

// UsersMerged reports whether there were too many people to tell apart.
func (s *Summary) UsersMerged() bool {
	return slices.ContainsFunc(s.users, func(u *rollup.UserUsage) bool { return u.Kind.User == record.Others })
}

// OwnTime is the requests' part of the server's time: each moment is divided among those then in flight.
func (set Set) OwnTime() int64 { return set.Sum(func(c *rollup.Cell) int64 { return c.OwnTime }) }

// ServerTime is that of all requests, whatever the filter's client, user and model.
func (s *Summary) ServerTime() (sum int64) {
	for _, m := range s.Machines {
		sum += m.Requests.OwnTime()
	}
	return sum
}
