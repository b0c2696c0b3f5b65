package rollup

import (
	"cmp"
	"maps"
	"slices"

	"tacho/store/record"
)

// usage counts how often each owner used each value.
type usage[V cmp.Ordered] map[record.Kind]map[V]int64

func (u usage[V]) add(owner record.Kind, value V, n int64) {
	if u[owner] == nil {
		u[owner] = map[V]int64{}
	}
	u[owner][value] += n
}

// commonest returns, for each owner of more than limit values, up to keep that recur.
func (u usage[V]) commonest(limit, keep int) map[record.Kind][]V {
	kept := map[record.Kind][]V{}
	for owner, uses := range u {
		if len(uses) <= limit {
			continue
		}
		maps.DeleteFunc(uses, func(_ V, n int64) bool { return n < 2 })
		values := slices.SortedFunc(maps.Keys(uses), func(a, b V) int {
			return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(a, b))
		})
		kept[owner] = values[:min(len(values), keep)]
	}
	return kept
}
