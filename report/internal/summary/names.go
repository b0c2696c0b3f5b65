package summary

import (
	"cmp"
	"maps"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A namer gives callers the names that the rules or their parts make.
type namer struct {
	rules record.Rules
	// names remembers up to maxRemembered results, and callers is the reverse.
	names   map[callerOn]string
	callers map[string][]record.Caller
}

const maxRemembered = 4 * rollup.MaxKinds

type callerOn struct {
	upstream string
	record.Caller
}

func (n *namer) nameOf(k *record.Kind) string {
	if k.Client != "" {
		return k.Client
	}
	key := callerOn{upstream: k.Upstream, Caller: k.Caller}
	name, known := n.names[key]
	if known {
		return name
	}
	if n.names == nil {
		n.names = map[callerOn]string{}
		n.callers = map[string][]record.Caller{}
	}
	name = n.rules.NameOf(k)
	if len(n.names) < maxRemembered {
		n.names[key] = name
		n.callers[name] = append(n.callers[name], k.Caller)
	}
	return name
}

// name replaces each caller in piece by its name.
func (n *namer) name(piece *rollup.Rollup) {
	if len(n.rules) > 0 {
		n.doubtPacing(piece.Cells)
	}
	// The overview's rows have no caller, and get none.
	overview := piece.Overview
	piece.Overview = rollup.Breakdown{}
	piece.EachKind(func(k *record.Kind) { k.Caller = record.Caller{Client: n.nameOf(k)} })
	piece.Overview = overview
}

// doubtPacing deals with callers that a rule makes one client. Each was paced by itself, so
// where two were at work in the same time, it is not known that the client sent one at a time.
func (n *namer) doubtPacing(cells []*rollup.Cell) {
	clientOf := func(c *rollup.Cell) callerOn {
		return callerOn{upstream: c.Kind.Upstream, Caller: record.Caller{Client: n.nameOf(&c.Kind)}}
	}
	// Tests are paced apart, and refused requests not at all.
	cells = Set(cells).Without(record.Test | record.Refused | record.Broken)
	active := map[callerOn]map[record.Caller]interval.Interval{}
	for _, c := range cells {
		client := clientOf(c)
		if active[client] == nil {
			active[client] = map[record.Caller]interval.Interval{}
		}
		during := interval.Interval{From: c.First, To: c.Last + 1}
		if earlier, ok := active[client][c.Kind.Caller]; ok {
			during = interval.Interval{From: min(during.From, earlier.From), To: max(during.To, earlier.To)}
		}
		active[client][c.Kind.Caller] = during
	}
	overlapping := map[callerOn]bool{}
	for client, callers := range active {
		var all []interval.Interval
		var sum int64
		for _, during := range callers {
			all = append(all, during)
			sum += during.Length()
		}
		overlapping[client] = interval.Union(all).Length() < sum
	}
	for _, c := range cells {
		if overlapping[clientOf(c)] {
			c.Alone = 0
			c.BackToBack = 0
		}
	}
}

// Names lists what the period's requests go by, whatever the filter's client and model,
// the commonest first.
func (s *Summary) Names(keys ...func(*record.Kind) string) []string {
	counts := map[string]int64{}
	for _, m := range s.Machines {
		for _, c := range m.Requests {
			for _, key := range keys {
				counts[key(&c.Kind)] += c.Requests
			}
		}
	}
	delete(counts, "")
	if s.Crowded {
		delete(counts, record.Others)
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// Upstreams lists the machines' names, and any other that was watched in the period.
func (h *History) Upstreams(machines []*Machine) (names []string) {
	for _, m := range machines {
		names = append(names, m.Name)
	}
	for _, u := range h.Facts.Uptime {
		names = append(names, u.Upstream)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
