package report

import (
	"math"
	"math/rand/v2"

	"tacho/report/unit"
	"tacho/store/record"
)

// A Figure is a rounded measurement, or unknown.
type Figure = record.Opt[float64]

// figure rounds to three significant digits. What is not a number, such as a
// mean of nothing, is unknown.
func figure(x float64) Figure {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Figure{}
	}
	return record.Some(unit.Round(x, 3))
}

func rounded(x record.Opt[float64]) Figure {
	if !x.Known {
		return Figure{}
	}
	return figure(x.V)
}

// share is part ÷ whole. Under 10% it has two digits, as in 2.7% beside 30.4%.
func share[T int64 | float64](part, whole T) Figure {
	x := float64(part) / float64(whole)
	if math.Abs(x) < 0.1 {
		return rough(x)
	}
	return figure(x)
}

// rough is like figure, with two digits.
func rough(x float64) Figure { return Figure{V: unit.Round(x, 2), Known: figure(x).Known} }

// wilson returns the 95% score interval of a rate, which unlike the normal one
// holds for few samples and for rates near 0.
func wilson(hits, n int64) (low, high float64) {
	const z = 1.959964
	p, total := float64(hits)/float64(n), float64(n)
	centre := p + z*z/(2*total)
	margin := z * math.Sqrt(p*(1-p)/total+z*z/(4*total*total))
	scale := 1 + z*z/total
	if low = (centre - margin) / scale; hits == 0 && n > 0 {
		low = 0
	}
	return low, min((centre+margin)/scale, 1)
}

// A series is values in no order.
type series []float64

// seriesOf collects a value from each sample. Negative ones are unknown.
func seriesOf(samples []*sample, value func(*sample) float64) series {
	values := make(series, 0, len(samples))
	for _, s := range samples {
		if v := value(s); v >= 0 {
			values = append(values, v)
		}
	}
	return values
}

// percentile is by nearest rank, so it is a value that occurred. Without values
// it is NaN.
func (s series) percentile(p int) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return s.nth(max((p*len(s)+99)/100, 1) - 1)
}

// nth returns the value that sorting would put at i, by Hoare's selection. Unlike
// sorting, it keeps a report's cost in step with the number of requests.
func (s series) nth(i int) float64 {
	for low, high := 0, len(s)-1; low < high; {
		pivot, left, right := s[low+rand.IntN(high-low+1)], low, high
		for left <= right {
			for s[left] < pivot {
				left++
			}
			for s[right] > pivot {
				right--
			}
			if left <= right {
				s[left], s[right] = s[right], s[left]
				left, right = left+1, right-1
			}
		}
		if right < i {
			low = left
		}
		if i < left {
			high = right
		}
	}
	return s[i]
}

func (s series) median() float64 { return s.percentile(50) }

// tokens is a percentile of counts, which needs no rounding.
func (s series) tokens(p int) record.Opt[int64] {
	if len(s) == 0 {
		return record.Opt[int64]{}
	}
	return record.Some(int64(s.percentile(p)))
}

// Percentiles describe N durations, in milliseconds.
type Percentiles struct {
	N   int64  `json:"n"`
	P50 Figure `json:"p50_ms"`
	P95 Figure `json:"p95_ms"`
	P99 Figure `json:"p99_ms"`
}

func (s series) percentiles() Percentiles {
	return Percentiles{int64(len(s)), figure(s.median()), figure(s.percentile(95)), figure(s.percentile(99))}
}

// A Median is the middle of N values.
type Median struct {
	N      int64  `json:"n"`
	Median Figure `json:"median"`
}

func medianOf(samples []*sample, value func(*sample) float64) Median {
	values := seriesOf(samples, value)
	return Median{int64(len(values)), figure(values.median())}
}

// sum adds the known counts. It is unknown if there are samples but no counts.
func sum(samples []*sample, value func(*sample) count) record.Opt[int64] {
	total := record.Opt[int64]{Known: len(samples) == 0}
	for _, s := range samples {
		if v := value(s); v.known() {
			total = record.Some(total.V + int64(v))
		}
	}
	return total
}

// partShare is Σ part ÷ Σ whole over the n samples where both are known.
func partShare(samples []*sample, of func(*sample) (part, whole count)) (_ Figure, n int64) {
	var parts, wholes int64
	for _, s := range samples {
		if part, whole := of(s); part.known() && whole.known() {
			parts, wholes, n = parts+int64(part), wholes+int64(whole), n+1
		}
	}
	return share(parts, wholes), n
}

func completionOf(s *sample) float64 { return float64(s.completion) }

func promptOf(s *sample) float64 { return float64(s.prompt) }

func decodeSpeedOf(s *sample) float64 { return float64(s.decodeTokS) }

func clientName(s *sample) name { return s.client }

func servedName(s *sample) name { return s.served }

func completionSum(samples []*sample) record.Opt[int64] {
	return sum(samples, func(s *sample) count { return s.completion })
}
