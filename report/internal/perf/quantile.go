package perf

import (
	"slices"

	"gonum.org/v1/gonum/stat"
)

func sorted[T any](items []T, of func(*T) float64) []float64 {
	values := make([]float64, len(items))
	for i := range items {
		values[i] = of(&items[i])
	}
	slices.Sort(values)
	return values
}

// median is 0 for none.
func median[T any](items []T, of func(*T) float64) float64 { return quantile(sorted(items, of), 0.5) }

// quantile takes values that are in order. It is by nearest rank, and 0 for none.
func quantile(sorted []float64, p float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return stat.Quantile(p, stat.Empirical, sorted, nil)
}

// Percentile is by nearest rank, and 0 for no values. It sorts them.
func Percentile(values []float64, percent float64) float64 {
	slices.Sort(values)
	return quantile(values, percent/100)
}
