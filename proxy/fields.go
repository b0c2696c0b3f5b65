package proxy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// A field is one line of a request's header. Its name is in canonical case.
type field struct{ name, value string }

// fields are a request's header, in the client's order. Searching so few costs less than filling a map.
type fields []field

// clientFields copies a request's fields as they were sent. fasthttp has checked their characters.
func clientFields(from *fasthttp.RequestHeader) fields {
	// All names and values share one allocation.
	var text strings.Builder
	text.Grow(len(from.RawHeaders()))
	keep := func(p []byte) string {
		text.Write(p)
		return text.String()[text.Len()-len(p):]
	}
	all := make(fields, 0, bytes.Count(from.RawHeaders(), []byte{'\n'}))
	// All would merge and unquote cookies.
	for name, value := range from.AllInOrder() {
		all = append(all, field{name: keep(name), value: keep(value)})
	}
	return all
}

// get returns the first value under a canonical name, or "".
func (all fields) get(name string) string {
	for _, f := range all {
		if f.name == name {
			return strings.TrimSpace(f.value)
		}
	}
	return ""
}

// values returns every value under a canonical name.
func (all fields) values(name string) (values []string) {
	for _, f := range all {
		if f.name == name {
			values = append(values, f.value)
		}
	}
	return values
}

// drop removes the fields whose names are unwanted.
func (all *fields) drop(unwanted func(name string) bool) {
	*all = slices.DeleteFunc(*all, func(f field) bool { return unwanted(f.name) })
}
