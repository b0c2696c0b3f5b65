package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Figure is a rounded measurement, or unknown.
type Figure = record.Opt[float64]

// share is part ÷ whole, rounded.
func share[T int64 | float64](part, whole T) Figure { return figure.Share(summary.Ratio(part, whole)) }

// Percentiles describe N durations, in milliseconds.
type Percentiles struct {
	N   int64  `json:"n"`
	P50 Figure `json:"p50_ms"`
	P95 Figure `json:"p95_ms"`
	P99 Figure `json:"p99_ms"`
}

func newPercentiles(d rollup.Distribution) Percentiles {
	return Percentiles{
		N:   d.N,
		P50: figure.Round(d.Median()),
		P95: figure.Round(d.Percentile(95)),
		P99: figure.Round(d.Percentile(99)),
	}
}

// A Median is the middle of N values.
type Median struct {
	N      int64  `json:"n"`
	Median Figure `json:"median"`
}

func newMedian(d rollup.Distribution) Median { return Median{N: d.N, Median: figure.Round(d.Median())} }

// listOf converts each item. Its result is never nil, which JSON would show as null.
func listOf[From, To any](items []From, convert func(From) To) []To {
	list := make([]To, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}
