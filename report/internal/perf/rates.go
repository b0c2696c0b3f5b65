package perf

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// What is here compares figures as people met them, whatever the load.

// A Value stands for Weight requests.
type Value struct{ Value, Weight float64 }

// Medians takes each side's values in order of time.
func Medians(before, after []Value) Difference {
	if min(len(before), len(after)) < MinObservations {
		return Difference{}
	}
	was, wasVariance := weightedMedian(before)
	is, isVariance := weightedMedian(after)
	if was == 0 || is == 0 {
		return Difference{}
	}
	return newDifference(was, is, wasVariance+isVariance, stretchesOf(min(len(before), len(after))))
}

// weightedMedian also returns the variance of its log.
func weightedMedian(values []Value) (median, variance float64) {
	stretches := stretchesOf(len(values))
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a].Value, values[b].Value) })
	inOrder := make([]float64, len(values))
	weights := make([]float64, len(values))
	with := func(times []float64) float64 {
		for rank, i := range order {
			inOrder[rank] = values[i].Value
			weights[rank] = values[i].Weight * times[i*stretches/len(values)]
		}
		return stat.Quantile(0.5, stat.Empirical, inOrder, weights)
	}
	random := rand.New(rand.NewPCG(uint64(len(values)), 2))
	logs := make([]float64, resamples)
	for i := range logs {
		times := make([]float64, stretches)
		for range stretches {
			times[random.IntN(stretches)]++
		}
		logs[i] = math.Log(max(with(times), math.SmallestNonzeroFloat64))
	}
	return with(slices.Repeat([]float64{1}, stretches)), stat.Variance(logs, nil)
}

// A Count is a part of a whole in one stretch of time, which so many requests make up.
type Count struct{ Part, Whole, Requests float64 }

// Shares compares parts that cannot exceed their wholes. It takes each side's counts in order of time.
func Shares(before, after []Count) Difference {
	return rateOf(before).asShare().against(rateOf(after).asShare())
}

// Rates is [Shares] for parts in another unit than their wholes. Only its stretches show how much such a
// figure varies, so it needs a few.
func Rates(before, after []Count) Difference {
	was := rateOf(before)
	is := rateOf(after)
	if min(was.stretches, is.stretches) < fewestStretches {
		return Difference{}
	}
	return was.against(is)
}

const fewestStretches = 3

type rate struct {
	// rough is the value, or for a share of none at all half a request, so that it still has an interval.
	value, rough, variance float64
	whole, requests        float64
	stretches              int
}

func rateOf(counts []Count) rate {
	counts = slices.DeleteFunc(slices.Clone(counts), func(c Count) bool { return c.Whole == 0 })
	if len(counts) == 0 {
		return rate{}
	}
	sums := make([]Count, min(len(counts), maxStretches))
	var all Count
	for i, c := range counts {
		for _, sum := range []*Count{&sums[i*len(sums)/len(counts)], &all} {
			sum.Part += c.Part
			sum.Whole += c.Whole
			sum.Requests += c.Requests
		}
	}
	r := rate{value: all.Part / all.Whole, whole: all.Whole, requests: all.Requests, stretches: len(sums)}
	r.rough = r.value
	if r.stretches >= fewestStretches {
		var squares float64
		for _, sum := range sums {
			off := sum.Part - r.value*sum.Whole
			squares += off * off
		}
		n := float64(r.stretches)
		r.variance = squares * n / (n - 1) / (all.Whole * all.Whole)
	}
	return r
}

// asShare has it vary no less than if the requests were independent. Too few stretches cannot show how much more.
func (r rate) asShare() rate {
	// A request's share of tokens need not be all or nothing, and may vary much less.
	if r.whole > r.requests && r.value > 0 && r.stretches == maxStretches {
		return r
	}
	requests := max(r.requests, 1)
	r.rough = cmp.Or(r.value, 0.5/requests)
	independent := r.rough * max(1-r.rough, 0.5/requests) / requests
	if independent >= r.variance {
		r.variance = independent
		r.stretches = maxStretches
	}
	return r
}

func (r rate) against(later rate) Difference {
	if min(r.requests, later.requests) < MinObservations || r.rough == 0 || later.rough == 0 {
		return Difference{}
	}
	stretches := min(r.stretches, later.stretches)
	variance := r.variance/(r.rough*r.rough) + later.variance/(later.rough*later.rough)
	d := newDifference(r.rough, later.rough, variance, stretches)
	d.Before = r.value
	d.After = later.value
	d.margin = reach(stretches) * math.Sqrt(r.variance+later.variance)
	if later.value == 0 {
		// Where none was seen among so many, up to three could have been expected.
		const unseen = 3
		d.Low = 0
		d.High = unseen / later.requests / r.rough * math.Exp(reach(stretches)*math.Sqrt(r.variance)/r.rough)
	}
	return d
}
