package view

import (
	"cmp"
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
)

// Fleet reports whether the upstreams are too many for each to have its own facts and charts.
func Fleet(r *report.Report) bool { return len(r.Utilization) > 2 }

// ofEachUpstream gives a fact for each. In a fleet the highest stands for all, with how the others lie.
func ofEachUpstream(
	r *report.Report,
	fact func(*report.Report, *report.Utilization) Fact,
	share func(*report.Utilization) report.Figure,
) (facts []Fact) {
	if !Fleet(r) {
		for i := range r.Utilization {
			facts = append(facts, fact(r, &r.Utilization[i]))
		}
		return facts
	}
	var known []*report.Utilization
	for i := range r.Utilization {
		if u := &r.Utilization[i]; share(u).Known {
			known = append(known, u)
		}
	}
	if len(known) == 0 {
		f := fact(r, &r.Utilization[0])
		f.Detail += fmt.Sprintf(". It is known for none of %d upstreams", len(r.Utilization))
		return []Fact{f}
	}
	slices.SortStableFunc(known, func(a, b *report.Utilization) int { return cmp.Compare(share(b).V, share(a).V) })
	f := fact(r, known[0])
	f.Detail = join("; ",
		fmt.Sprintf("%s. That is the highest of %d upstreams", f.Detail, len(r.Utilization)),
		when(len(known) > 1, fmt.Sprintf("their median is %s, and the lowest %s",
			fact(r, known[len(known)/2]).Value, fact(r, known[len(known)-1]).Value)),
		when(len(known) < len(r.Utilization), "it is unknown for "+unit.Count(int64(len(r.Utilization)-len(known)))))
	return []Fact{f}
}

// leastRoom is the room to grow of each upstream or, in a fleet, of the one that has the least.
func leastRoom(r *report.Report) []Fact {
	told := slices.DeleteFunc(slices.Clone(r.Headroom), func(o report.Outlook) bool { return o.Doubt != "" })
	if !Fleet(r) || len(told) < 2 {
		return roomToGrow(r)
	}
	least := slices.MinFunc(told, func(a, b report.Outlook) int { return compareRooms(r.Findings, &a, &b) })
	f := room(r, &least)
	f.Detail += fmt.Sprintf(". That is the least of the %d that can be told", len(told))
	return []Fact{f}
}
