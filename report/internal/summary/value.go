package summary

import (
	"math"

	"tacho/store/record"
)

// A Value is a measurement, or unknown.
type Value = record.Opt[float64]

// Ratio is part ÷ whole, and unknown if that is no number.
func Ratio[T int64 | float64](part, whole T) Value {
	x := float64(part) / float64(whole)
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Value{}
	}
	return record.Some(x)
}

// plus is unknown if either is.
func plus(a, b Value) Value {
	if !a.Known || !b.Known {
		return Value{}
	}
	return record.Some(a.V + b.V)
}

func times(a Value, factor float64) Value { return Value{V: a.V * factor, Known: a.Known} }

// AddKnown adds a part to a total, which is known once any part is.
func AddKnown[T int64 | float64](total *record.Opt[T], part record.Opt[T]) {
	total.V += part.V
	total.Known = total.Known || part.Known
}
