package record

import "encoding/json"

// An Opt is a measurement that may be unknown. The zero Opt is unknown, not
// zero: it is NULL in SQLite and null in JSON.
type Opt[T int64 | float64 | bool] struct {
	V     T
	Known bool
}

// Some returns a known value.
func Some[T int64 | float64 | bool](v T) Opt[T] { return Opt[T]{v, true} }

// Or returns o if it is known, and else other.
func (o Opt[T]) Or(other Opt[T]) Opt[T] {
	if o.Known {
		return o
	}
	return other
}

// Max returns the higher of those that are known. Neither may be negative.
func Max[T int64 | float64](a, b Opt[T]) Opt[T] { return Opt[T]{max(a.V, b.V), a.Known || b.Known} }

// Is reports whether o is known to be v.
func (o Opt[T]) Is(v T) bool { return o.Known && o.V == v }

// MarshalJSON writes an unknown value as null.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.V)
}

// UnmarshalJSON reads null as unknown.
func (o *Opt[T]) UnmarshalJSON(b []byte) error {
	*o = Opt[T]{Known: string(b) != "null"}
	return json.Unmarshal(b, &o.V)
}
