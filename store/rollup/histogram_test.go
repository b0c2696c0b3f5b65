package rollup

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"tacho/store/record"
)

// byRank is the percentile that histograms are held against.
func byRank(values []float64, p int) float64 {
	return values[max((p*len(values)+99)/100, 1)-1]
}

// spread returns values whose order of magnitude, and its variance, differ from call to call.
func spread(random *rand.Rand, n int) []float64 {
	middle := 1 + 10*random.Float64()
	deviation := 1.5 * random.Float64()
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Exp(middle + deviation*random.NormFloat64())
	}
	return values
}

// throughTiers adds values to a few histograms, and packs and merges them twice, as hours and days do.
func throughTiers(values []float64, key func(float64) int64, coarse func(int64) int64) Counts {
	hours := make([]Counts, 3)
	for i, v := range values {
		hours[i%len(hours)].Add(key(v), 1)
	}
	using := &tally{}
	var day Counts
	for _, hour := range hours {
		hour.pack(using, coarse)
		day = append(day, hour...)
	}
	day.pack(using, coarse)
	return day
}

func TestASmallSketchReadsAsTheSortedValuesDoToThreeDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		values := spread(random, 1+random.IntN(exactBins))
		d := Sketch(throughTiers(values, sketchKey, coarseKey)).Distribution()
		slices.Sort(values)
		for p := range 101 {
			got := strconv.FormatFloat(d.Percentile(p).V, 'e', 6, 64)
			rounded, _ := strconv.ParseFloat(strconv.FormatFloat(byRank(values, p), 'e', 2, 64), 64)
			if want := strconv.FormatFloat(rounded, 'e', 6, 64); got != want {
				t.Fatalf("p%d of %d values is %s, want %s", p, len(values), got, want)
			}
		}
	}
}

func TestLargeHistogramsStayWithinOnePercentAndLengthsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	whole := func(v float64) int64 { return int64(v) }
	for range 20 {
		values := spread(random, 2000+random.IntN(4000))
		sketch := Sketch(throughTiers(values, sketchKey, coarseKey)).Distribution()
		coarse := throughTiers(values, whole, coarseCount).Distribution()
		exact := throughTiers(values, whole, nil).Distribution()
		if n := int64(len(values)); sketch.N != n || coarse.N != n || exact.N != n {
			t.Fatalf("%d values became %d, %d and %d", n, sketch.N, coarse.N, exact.N)
		}
		slices.Sort(values)
		for p := range 101 {
			want := byRank(values, p)
			if got := sketch.Percentile(p).V; math.Abs(got-want) > want/100 {
				t.Fatalf("a sketch's p%d is %v, want %v", p, got, want)
			}
			want = math.Floor(want)
			if got := coarse.Percentile(p).V; math.Abs(got-want) > want/100 {
				t.Fatalf("a coarse p%d is %v, want %v", p, got, want)
			}
			if got := exact.Percentile(p).V; got != want {
				t.Fatalf("an exact p%d is %v, want %v", p, got, want)
			}
		}
	}
}

func TestAnEmptyHistogramHasNoPercentile(t *testing.T) {
	if got := Counts(nil).Distribution().Median(); got.Known {
		t.Errorf("the median is %v", got.V)
	}
}

func TestAnyBytesReadAsAHistogramInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 5000 {
		noise := make(Counts, random.IntN(60))
		for i := range noise {
			noise[i] = []byte{0, 1, 0x7f, 0xfe, 0xff, 0xff, 0xff, 0xff}[random.IntN(8)]
		}
		var last float64
		for v := range noise.Distribution().All() {
			if v < last {
				t.Fatalf("%x has %v after %v", noise, v, last)
			}
			last = v
		}
	}
}

func TestThinnedPointsStandForAllRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 50 {
		requests := 1 + random.Int64N(500)
		limit := 1 + random.Int64N(500)
		var points Points
		for range requests {
			prompt := record.Opt[int64]{Known: random.IntN(2) == 0}
			points.add(Point{AtMS: random.Int64N(300), Prompt: prompt, Weight: 1})
		}
		if points.count() != requests {
			t.Fatalf("%d points count as %d", requests, points.count())
		}
		points.thin(requests, limit)
		var weight int64
		for _, p := range points.List() {
			weight += p.Weight
		}
		if weight != requests || points.count() != min(requests, limit) {
			t.Fatalf("%d points thinned to %d are %d, and weigh %d", requests, limit, points.count(), weight)
		}
	}
}

func TestAHistogramOfVeryManyRuns(t *testing.T) {
	const values, repeats = 1000, 300
	var counts Counts
	var timing Timing
	for i := range int64(values * repeats) {
		// The spread is too wide to count, in the first half.
		counts.Add(i%values+1e9*(i%values%2)*(1-2*i/(values*repeats)), 1)
		var one Timing
		one.Latency.add(measureOf(record.Some(float64(i%values))), 1)
		timing.Merge(&one)
	}
	if d := counts.Distribution(); d.N != values*repeats || len(d.bins) != values*3/2 || d.AtLeast(1e9) != d.N/4 {
		t.Errorf("%d counts have %d values, and %d are large", d.N, len(d.bins), d.AtLeast(1e9))
	}
	if d := timing.Latency.Distribution(); d.N != values*repeats || d.Median().V != 499 || len(timing.Latency) > maxUnpacked {
		t.Errorf("%d latencies in %d bytes have the median %v", d.N, len(timing.Latency), d.Median())
	}
}
