package rollup

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
)

// A tally puts histograms' values in order, and keeps its memory from one to the next.
// They mostly lie close together, and then counting is several times quicker than sorting.
type tally struct {
	bins []bin
	// packed is where a histogram is written, so that the copy which is kept has no room to spare.
	packed Counts
	// weights are by the distance from the lowest key, and used has a bit for each.
	// Both are all zero between uses.
	weights []int64
	used    []uint64
}

// talliedAtOnce is about how many bytes of runs are decoded before equal values are joined.
// Decoded, the runs of a fleet's week would take over 100 MB.
const talliedAtOnce = 1 << 16

// binsOf returns the distinct values in order. They last until the next call.
func (t *tally) binsOf(c Counts) []bin {
	t.bins = slices.Grow(t.bins[:0], min(len(c), talliedAtOnce)/2)
	if c.isOneRun() {
		t.bins = c.appendBins(t.bins)
		return t.bins
	}
	for len(c) > 0 {
		// Taking no fewer than are held keeps the work in proportion.
		end := min(max(talliedAtOnce, 2*len(t.bins)), len(c))
		if next := bytes.IndexByte(c[end:], 0); next >= 0 {
			end += next
		} else {
			end = len(c)
		}
		t.bins = c[:end].appendBins(t.bins)
		t.bins = t.joined()
		c = c[end:]
	}
	return t.bins
}

// joined returns t.bins in order, with one for each value.
func (t *tally) joined() []bin {
	if len(t.bins) == 0 {
		return t.bins
	}
	low, high := t.bins[0].key, t.bins[0].key
	for _, b := range t.bins {
		low = min(low, b.key)
		high = max(high, b.key)
	}
	if spread := high - low; spread < max(32*int64(len(t.bins)), int64(len(t.weights))) {
		return t.count(low, int(spread/64)+1)
	}
	slices.SortFunc(t.bins, func(a, b bin) int { return cmp.Compare(a.key, b.key) })
	return joinEqual(t.bins)
}

// count takes bins whose keys fit that many words of bits, from low up.
func (t *tally) count(low int64, words int) []bin {
	if words > len(t.used) {
		t.used = make([]uint64, words)
		t.weights = make([]int64, 64*words)
	}
	for _, b := range t.bins {
		at := b.key - low
		t.weights[at] += b.weight
		t.used[at/64] |= 1 << (at % 64)
	}
	bins := t.bins[:0]
	for i, word := range t.used[:words] {
		for ; word != 0; word &= word - 1 {
			at := 64*i + bits.TrailingZeros64(word)
			bins = append(bins, bin{key: low + int64(at), weight: t.weights[at]})
			t.weights[at] = 0
		}
		t.used[i] = 0
	}
	return bins
}

func joinEqual(sorted []bin) []bin {
	joined := sorted[:0]
	for _, b := range sorted {
		if n := len(joined); n > 0 && joined[n-1].key == b.key {
			joined[n-1].weight += b.weight
		} else {
			joined = append(joined, b)
		}
	}
	return joined
}
