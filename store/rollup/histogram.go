package rollup

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"tacho/store/record"
)

// Counts is a histogram of whole numbers that are not negative. Appending one to
// another merges them, so a report copies bytes and decodes only what it shows.
//
// It is a series of runs. A run starts with a zero byte, and then has for each value
// a varint of twice its step up from the last, plus one if a varint of its weight follows.
type Counts []byte

// A Sketch is a histogram of positive measurements, kept to the three digits that a
// report shows. Rounding keeps the order, so a percentile reads as if all were kept.
//
// DDSketch would be the same to within 1%, but never exact, and merging one takes
// decoding it.
type Sketch []byte

// exactBins is how many distinct values a stored histogram keeps as they are. Past
// that each moves by 0.4% at most, and a few hundred remain for each power of ten.
const exactBins = 512

type bin struct{ key, weight int64 }

func (c *Counts) add(key, weight int64) {
	if weight > 0 {
		*c = appendBin(append(*c, 0), key+1, weight)
	}
}

// addKnown adds one value, unless it is unknown.
func (c *Counts) addKnown(n record.Opt[int64]) {
	if n.Known {
		c.add(n.V, 1)
	}
}

func appendBin(c Counts, step, weight int64) Counts {
	if weight == 1 {
		return binary.AppendUvarint(c, uint64(step)<<1)
	}
	return binary.AppendUvarint(binary.AppendUvarint(c, uint64(step)<<1|1), uint64(weight))
}

// bins returns the distinct values in order.
func (c Counts) bins() []bin {
	bins := make([]bin, 0, len(c)/2)
	key, low, high := int64(-1), int64(math.MaxInt64), int64(0)
	for len(c) > 0 {
		var head, weight uint64
		head, c = nextVarint(c)
		if head == 0 {
			key = -1
			continue
		}
		weight = 1
		if head&1 == 1 {
			weight, c = nextVarint(c)
		}
		key += int64(head >> 1)
		low, high = min(low, key), max(high, key)
		bins = append(bins, bin{key: key, weight: int64(weight)})
	}
	if len(bins) == 0 {
		return nil
	}
	// Most histograms are dense, and then counting is several times quicker than sorting.
	if high-low < 32*int64(len(bins)) {
		return tally(bins, low, high)
	}
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Compare(a.key, b.key) })
	return joinEqual(bins)
}

// nextVarint returns nothing more if the bytes are cut short.
func nextVarint(b []byte) (uint64, []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	v, n := binary.Uvarint(b)
	if n <= 0 {
		return 0, nil
	}
	return v, b[n:]
}

func tally(bins []bin, low, high int64) []bin {
	weights := make([]int64, high-low+1)
	for _, b := range bins {
		weights[b.key-low] += b.weight
	}
	bins = bins[:0]
	for i, weight := range weights {
		if weight > 0 {
			bins = append(bins, bin{key: low + int64(i), weight: weight})
		}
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

// pack makes c one run. If it then has too many values, coarse joins neighbours, unless it is nil.
func (c *Counts) pack(coarse func(key int64) int64) {
	bins := c.bins()
	if len(bins) == 0 {
		return
	}
	if coarse != nil && len(bins) > exactBins {
		for i := range bins {
			bins[i].key = coarse(bins[i].key)
		}
		bins = joinEqual(bins)
	}
	packed := append(make(Counts, 0, 3+2*len(bins)), 0)
	last := int64(-1)
	for _, b := range bins {
		packed = appendBin(packed, b.key-last, b.weight)
		last = b.key
	}
	*c = packed
}

// coarseCount keeps a number's first eight bits, and takes the middle of what they leave open.
func coarseCount(n int64) int64 {
	step := int64(1)
	for n >= 256*step {
		step *= 2
	}
	return n - n%step + step/2
}

// A sketch's key counts the three-digit numbers from the smallest that it tells from 0.
const (
	smallest  = 1e-3
	largest   = 1e15
	perDecade = 900
)

func sketchKey(v float64) int64 {
	if v < smallest {
		return 0
	}
	scaled := min(v, largest) * (100 / smallest)
	decade := 0
	for scaled >= 1000*math.Pow10(decade) {
		decade++
	}
	digits := math.RoundToEven(scaled / math.Pow10(decade))
	return int64(decade)*perDecade + int64(digits) - 99
}

func sketchValue(key int64) float64 {
	if key == 0 {
		return 0
	}
	decade, digits := (key-1)/perDecade, (key-1)%perDecade+100
	return float64(digits) * math.Pow10(int(decade)) / (100 / smallest)
}

// coarseKey joins neighbours in threes or in fives,
// where that keeps each within 0.4%.
func coarseKey(key int64) int64 {
	digits := (key-1)%perDecade + 100
	switch {
	case key == 0 || digits < 249:
		return key
	case digits < 510:
		return key - digits%3 + 1
	}
	return key - digits%5 + 2
}

func (s *Sketch) add(v float64, weight int64) { (*Counts)(s).add(sketchKey(v), weight) }

// addKnown adds one value, unless it is unknown.
func (s *Sketch) addKnown(v record.Opt[float64]) {
	if v.Known {
		s.add(v.V, 1)
	}
}

// A Distribution is a histogram that has been decoded.
type Distribution struct {
	bins  []bin
	value func(key int64) float64
	// N is how many values it holds.
	N int64
}

// Distribution decodes c.
func (c Counts) Distribution() Distribution {
	return newDistribution(c.bins(), func(key int64) float64 { return float64(key) })
}

// Distribution decodes s.
func (s Sketch) Distribution() Distribution { return newDistribution(Counts(s).bins(), sketchValue) }

func newDistribution(bins []bin, value func(int64) float64) Distribution {
	d := Distribution{bins: bins, value: value}
	for _, b := range bins {
		d.N += b.weight
	}
	return d
}

// All yields each distinct value, lowest first, with how often it occurred.
func (d Distribution) All() iter.Seq2[float64, int64] {
	return func(yield func(float64, int64) bool) {
		for _, b := range d.bins {
			if !yield(d.value(b.key), b.weight) {
				return
			}
		}
	}
}

// Percentile is by nearest rank, so it is a value that occurred.
func (d Distribution) Percentile(p int) record.Opt[float64] {
	rank := max((int64(p)*d.N+99)/100, 1)
	for _, b := range d.bins {
		rank -= b.weight
		if rank <= 0 {
			return record.Some(d.value(b.key))
		}
	}
	return record.Opt[float64]{}
}

// Median is the 50th percentile.
func (d Distribution) Median() record.Opt[float64] { return d.Percentile(50) }

// Tokens is Percentile for [Counts].
func (d Distribution) Tokens(p int) record.Opt[int64] {
	v := d.Percentile(p)
	return record.Opt[int64]{V: int64(v.V), Known: v.Known}
}

// AtLeast counts the values from low up.
func (d Distribution) AtLeast(low float64) (n int64) {
	for v, weight := range d.All() {
		if v >= low {
			n += weight
		}
	}
	return n
}
