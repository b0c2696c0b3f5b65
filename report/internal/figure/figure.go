// Package figure rounds measurements for people. Nothing is computed from its results.
package figure

import (
	"math"

	"tacho/report/unit"
	"tacho/store/record"
)

// A Figure is a measurement, or unknown.
type Figure = record.Opt[float64]

// Round keeps three significant digits.
func Round(x Figure) Figure { return to(x, 3) }

// Of is Round for what is always known.
func Of(x float64) Figure { return Round(record.Some(x)) }

// Rough keeps two.
func Rough(x Figure) Figure { return to(x, 2) }

// Share keeps two under 10%, as in 2.7% beside 30.4%.
func Share(x Figure) Figure {
	if math.Abs(x.V) < 0.1 {
		return Rough(x)
	}
	return Round(x)
}

// Exactly is for a count, which is never rounded.
func Exactly(n int64) Figure { return record.Some(float64(n)) }

// Count is Exactly for one that may be unknown.
func Count(n record.Opt[int64]) Figure { return Figure{V: float64(n.V), Known: n.Known} }

func to(x Figure, digits int) Figure {
	if !x.Known || math.IsNaN(x.V) || math.IsInf(x.V, 0) {
		return Figure{}
	}
	return record.Some(unit.Round(x.V, digits))
}
