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
	was, wasVariance := medianOf(before)
	is, isVariance := medianOf(after)
	if was == 0 || is == 0 {
		return Difference{}
	}
	return newDifference(was, is, wasVariance+isVariance, stretchesOf(min(len(before), len(after))))
}

// medianOf also returns the variance of its log.
func medianOf(values []Value) (median, variance float64) {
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

// Rates takes each side's counts in order of time.
func Rates(before, after []Count) Difference {
	was, is := rateOf(before), rateOf(after)
	if min(was.requests, is.requests) < MinObservations || was.rough == 0 || is.rough == 0 {
		return Difference{}
	}
	stretches := min(was.stretches, is.stretches)
	d := newDifference(was.rough, is.rough, was.variance/(was.rough*was.rough)+is.variance/(is.rough*is.rough), stretches)
	d.Before = was.value
	d.After = is.value
	d.margin = reach(stretches) * math.Sqrt(was.variance+is.variance)
	d.Low = min(d.Low, is.value/max(was.value, math.SmallestNonzeroFloat64))
	return d
}

type rate struct {
	// rough is the value with half a request added, so that none at all still has an interval.
	value, rough, variance float64
	requests               float64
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
	r := rate{value: all.Part / all.Whole, requests: all.Requests, stretches: maxStretches}
	r.rough = cmp.Or(r.value, 0.5/max(all.Requests, 1))
	// It varies no less than if the requests were independent. Too few stretches cannot show how much more.
	r.variance = r.rough * max(1-r.rough, 0) / max(all.Requests, 1)
	const fewest = 4
	if n := float64(len(sums)); n >= fewest {
		var squares float64
		for _, sum := range sums {
			squares += math.Pow(sum.Part-r.value*sum.Whole, 2)
		}
		r.variance = max(r.variance, squares*n/(n-1)/(all.Whole*all.Whole))
		r.stretches = len(sums)
	}
	return r
}
