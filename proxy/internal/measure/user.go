package measure

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// userFields are the places in which a body may name its user.
type userFields struct{ user, safetyIdentifier, metadata string }

// take notes the value of one of a body's keys, if it is such a place.
func (f *userFields) take(key string, v gjson.Result) {
	switch key {
	case "user":
		f.user = identifier(v)
	case "safety_identifier":
		f.safetyIdentifier = identifier(v)
	case "metadata":
		f.metadata = identifier(v.Get("user_id"))
	}
}

// best returns a copy, as the body is not kept.
func (f *userFields) best() string {
	return strings.Clone(cmp.Or(f.user, f.safetyIdentifier, f.metadata))
}

// maxIdentifier keeps a field that is put to another use from costing time and memory.
const maxIdentifier = 4 << 10

func identifier(v gjson.Result) string {
	switch {
	case len(v.Raw) > maxIdentifier:
		return ""
	case v.Type == gjson.Number:
		return v.Raw
	}
	return strings.TrimSpace(v.Str)
}
