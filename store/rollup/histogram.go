package rollup

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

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

// Add counts a value that many times.
func (c *Counts) Add(value, times int64) {
	if times > 0 {
		*c = appendBin(append(*c, 0), value+1, times)
	}
}

// addKnown adds one value, unless it is unknown.
func (c *Counts) addKnown(n record.Opt[int64]) {
	if n.Known {
		c.Add(n.V, 1)
	}
}

func appendBin(c Counts, step, weight int64) Counts {
	if weight == 1 {
		return binary.AppendUvarint(c, uint64(step)<<1)
	}
	return binary.AppendUvarint(binary.AppendUvarint(c, uint64(step)<<1|1), uint64(weight))
}

// isOneRun relies on a zero byte being no part of any other varint.
func (c Counts) isOneRun() bool { return bytes.LastIndexByte(c, 0) <= 0 }

// appendBins appends c's bins as they come: a value may be in each run.
func (c Counts) appendBins(bins []bin) []bin {
	key := int64(-1)
	for len(c) > 0 {
		var head uint64
		head, c = nextVarint(c)
		if head == 0 {
			key = -1
			continue
		}
		weight := uint64(1)
		if head&1 == 1 {
			weight, c = nextVarint(c)
		}
		key += int64(head >> 1)
		if key < 0 || weight == 0 || weight > math.MaxInt64 {
			break // no histogram that was made here is like that
		}
		bins = append(bins, bin{key: key, weight: int64(weight)})
	}
	return bins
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

// pack makes c one run. If it then has too many values, coarse joins neighbours, unless it is nil.
func (c *Counts) pack(t *tally, coarse func(key int64) int64) {
	if c.isOneRun() && (coarse == nil || len(*c) <= exactBins) {
		return
	}
	bins := t.binsOf(*c)
	if coarse != nil && len(bins) > exactBins {
		for i := range bins {
			bins[i].key = coarse(bins[i].key)
		}
		bins = joinEqual(bins)
	}
	t.packed = append(t.packed[:0], 0)
	last := int64(-1)
	for _, b := range bins {
		t.packed = appendBin(t.packed, b.key-last, b.weight)
		last = b.key
	}
	*c = bytes.Clone(t.packed)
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
	if v < smallest || math.IsNaN(v) {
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
	decade := (key - 1) / perDecade
	digits := (key-1)%perDecade + 100
	return float64(digits) * math.Pow10(int(decade)) / (100 / smallest)
}

// coarseKey joins neighbours in threes or in fives, where that keeps each within 0.4%.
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

// A measure is a value as a sketch keeps it. It is rounded once, and added to several.
type measure struct {
	key   int64
	known bool
}

func measureOf(v record.Opt[float64]) measure { return measure{key: sketchKey(v.V), known: v.Known} }

// add leaves out what is unknown.
func (s *Sketch) add(m measure, times int64) {
	if m.known {
		(*Counts)(s).Add(m.key, times)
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
	return newDistribution(c, func(key int64) float64 { return float64(key) })
}

// Distribution decodes s.
func (s Sketch) Distribution() Distribution { return newDistribution(Counts(s), sketchValue) }

func newDistribution(c Counts, value func(int64) float64) Distribution {
	d := Distribution{bins: new(tally).binsOf(c), value: value}
	for _, b := range d.bins {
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
