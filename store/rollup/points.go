package rollup

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"tacho/store/record"
)

// A Point is one request, standing for Weight of them. Points answer what histograms
// cannot: how one figure goes with another, and with time.
type Point struct {
	// AtMS is its start, in milliseconds since 1970.
	AtMS               int64
	Prompt, Completion record.Opt[int64]
	Weight             int64
}

// Points are all of a cell's requests or, past a limit, some taken evenly in order of
// time. Appending merges them.
//
// Each is four varints: its weight, its time less the last one's, and each count
// plus one. A weight of zero stands alone, and sets the time back to 1970.
type Points []byte

func (ps *Points) add(p Point) { *ps = appendPoint(append(*ps, 0), p, 0) }

func appendPoint(ps Points, p Point, lastMS int64) Points {
	ps = binary.AppendUvarint(ps, uint64(p.Weight))
	ps = binary.AppendUvarint(ps, uint64(p.AtMS-lastMS))
	for _, n := range [...]record.Opt[int64]{p.Prompt, p.Completion} {
		if n.Known {
			n.V++
		}
		ps = binary.AppendUvarint(ps, uint64(n.V))
	}
	return ps
}

// List decodes the points, in no order.
func (ps Points) List() []Point {
	next := func() int64 {
		var v uint64
		v, ps = nextVarint(ps)
		return int64(v)
	}
	count := func() record.Opt[int64] {
		n := next()
		return record.Opt[int64]{V: max(n-1, 0), Known: n > 0}
	}
	list := make([]Point, 0, len(ps)/8)
	var atMS int64
	for len(ps) > 0 {
		weight := next()
		if weight == 0 {
			atMS = 0
			continue
		}
		atMS += next()
		list = append(list, Point{AtMS: atMS, Prompt: count(), Completion: count(), Weight: weight})
	}
	return list
}

// count is quicker than decoding. A varint ends with a byte below 0x80.
func (ps Points) count() (points int64) {
	const varints = 4
	seen := 0
	for _, b := range ps {
		if b >= 0x80 || b == 0 && seen == 0 {
			continue
		}
		seen++
		if seen == varints {
			seen = 0
			points++
		}
	}
	return points
}

// ByTime decodes the points, earliest first.
func (ps Points) ByTime() []Point {
	list := ps.List()
	slices.SortFunc(list, func(a, b Point) int {
		if a.AtMS != b.AtMS {
			return cmp.Compare(a.AtMS, b.AtMS)
		}
		return cmp.Or(cmp.Compare(a.Prompt.V, b.Prompt.V), cmp.Compare(a.Completion.V, b.Completion.V))
	})
	return list
}

// thin keeps at most limit points, which stand for the cell's requests in equal shares.
func (ps *Points) thin(requests, limit int64) {
	list := ps.ByTime()
	if int64(len(list)) > limit {
		list = evenly(list, requests, limit)
	}
	if len(list) == 0 {
		return
	}
	packed := append(make(Points, 0, 8*len(list)), 0)
	var lastMS int64
	for _, p := range list {
		packed = appendPoint(packed, p, lastMS)
		lastMS = p.AtMS
	}
	*ps = packed
}

// evenly splits the weight into shares, and takes one point from each. Where in a
// share it takes it moves about, so that traffic with a rhythm is not misread.
func evenly(list []Point, total, shares int64) []Point {
	const goldenRatio = 0.6180339887498949
	kept := make([]Point, 0, shares)
	var passed int64
	var phase float64
	for i := range shares {
		from := i * total / shares
		to := (i + 1) * total / shares
		phase += goldenRatio
		phase -= float64(int(phase))
		rank := from + int64(phase*float64(to-from))
		for len(list) > 1 && passed+list[0].Weight <= rank {
			passed += list[0].Weight
			list = list[1:]
		}
		p := list[0]
		p.Weight = to - from
		kept = append(kept, p)
	}
	return kept
}

// sharePoints returns how many points each cell may keep, within a budget for all. Families
// get equal shares, which their cells divide by size: most of a preset's answers are in one.
func sharePoints(cells []*Cell, budget int64) []int64 {
	const fewest = 4
	sizes := map[record.Kind]int64{}
	for _, c := range cells {
		sizes[capOwner(c.Kind)] += c.Requests
	}
	each := int64(sort.Search(int(budget), func(each int) bool {
		var sum int64
		for _, size := range sizes {
			sum += min(size, int64(each)+1)
		}
		return sum > budget
	}))
	shares := make([]int64, len(cells))
	for i, c := range cells {
		size := max(sizes[capOwner(c.Kind)], 1)
		shares[i] = max(c.Requests*min(each, size)/size, fewest)
	}
	return shares
}
