package rollup

import (
	"cmp"
	"slices"
)

// A table keeps rows by key, in the order of their first use. So sums of them never
// depend on a map's order.
type table[K comparable, R any] struct {
	rows  []*R
	index map[K]*R
}

// get returns the row of that key, which create makes if there is none.
func (t *table[K, R]) get(key K, create func() *R) *R {
	row := t.index[key]
	if row == nil {
		if t.index == nil {
			t.index = map[K]*R{}
		}
		row = create()
		t.index[key] = row
		t.rows = append(t.rows, row)
	}
	return row
}

// take empties the table, and returns its rows.
func (t *table[K, R]) take() []*R {
	rows := t.rows
	*t = table[K, R]{}
	return rows
}

// takeLargestFirst is take in order of size.
func (t *table[K, R]) takeLargestFirst(size func(*R) int64) []*R {
	rows := t.take()
	slices.SortStableFunc(rows, func(a, b *R) int { return cmp.Compare(size(b), size(a)) })
	return rows
}
