package exchange

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// A row is one entry of a file. Every container gives its values as JSON's, and an empty cell as null.
type row struct {
	keys   []string
	values []gjson.Result
	// table is set if every row has the same keys, and cells if its values are all text, whatever they stand for.
	table, cells bool
	// counted is what number counts, such as lines.
	counted string
	number  int
}

func (w *row) place() string { return fmt.Sprint(w.counted, " ", w.number) }

// index finds a [plainKey], or returns -1.
func (w *row) index(plain string) int {
	return slices.IndexFunc(w.keys, func(key string) bool { return plainKey(key) == plain })
}

// byKey returns the values by their [plainKey].
func (w *row) byKey() map[string]gjson.Result {
	values := make(map[string]gjson.Result, len(w.keys))
	for i, key := range w.keys {
		values[plainKey(key)] = w.values[i]
	}
	return values
}

func (w *row) setObject(object gjson.Result) {
	w.keys = w.keys[:0]
	w.values = w.values[:0]
	object.ForEach(func(key, value gjson.Result) bool {
		w.keys = append(w.keys, key.Str)
		w.values = append(w.values, value)
		return true
	})
}

func textValue(text string) gjson.Result {
	if text == "" {
		return gjson.Result{}
	}
	return gjson.Result{Type: gjson.String, Str: text}
}

// nested returns an object that a database may have handed over as text.
func nested(v gjson.Result) gjson.Result {
	if v.Type == gjson.String {
		return gjson.Parse(v.Str)
	}
	return v
}

// shown quotes a value that was meant for a number or a time. A wrong column may hold a prompt or a key,
// so a value that looks like neither is only described.
func shown(text string) string {
	const longest, mostLetters = 40, 8
	letters := 0
	for _, r := range text {
		if unicode.IsLetter(r) {
			letters++
		}
	}
	if len(text) > longest || letters > mostLetters || strings.HasPrefix(text, "sk-") {
		return fmt.Sprintf("(a text of %d bytes)", len(text))
	}
	return strconv.Quote(text)
}

// listKeys leaves out what is too long for a name: a file without a header starts with data.
func listKeys(keys []string) string {
	const longest, most = 40, 40
	var names []string
	for _, key := range keys[:min(len(keys), most)] {
		if len(key) > longest || strings.HasPrefix(key, "sk-") {
			names = append(names, shown(key))
		} else if key != "" {
			names = append(names, strconv.Quote(record.Name(key)))
		}
	}
	if len(keys) > most {
		names = append(names, fmt.Sprintf("%d more", len(keys)-most))
	}
	return strings.Join(names, ", ")
}

// plainKey forgets how a key is capitalised and spaced.
func plainKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '-' || r == '\u00a0' {
			return '_'
		}
		return r
	}, strings.ToLower(strings.TrimSpace(key)))
}
