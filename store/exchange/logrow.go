package exchange

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// A logRow reads a known program's row by its keys, and keeps the first error.
type logRow struct {
	*reading
	values map[string]gjson.Result
	err    error
}

func (l *logRow) fail(key string, err error) {
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("%s %w", key, err)
	}
}

// value returns the first of some keys that the row has.
func (l *logRow) value(keys ...string) (key string, _ value) {
	for _, key := range keys {
		if v := (value{Result: l.values[plainKey(key)], loose: true}); !v.absent() {
			return key, v
		}
	}
	return keys[0], value{}
}

func (l *logRow) text(keys ...string) string {
	key, v := l.value(keys...)
	if v.absent() {
		return ""
	}
	// A client can send a model's name of any length, and that must not hold up the whole log.
	if len(v.Str) > record.MaxNameBytes {
		return record.Name(v.Str)
	}
	text, err := textOf(v)
	l.fail(key, err)
	return text
}

// count takes -1 for unknown, as llama-swap writes it.
func (l *logRow) count(keys ...string) record.Opt[int64] {
	key, v := l.value(keys...)
	if v.absent() || v.String() == "-1" {
		return record.Opt[int64]{}
	}
	n, err := l.countOf(v)
	l.fail(key, err)
	return n
}

// positive is for a count in which 0 stands for unknown.
func (l *logRow) positive(keys ...string) record.Opt[int64] {
	if n := l.count(keys...); n.V > 0 {
		return n
	}
	return record.Opt[int64]{}
}

// moment is zero if the row has none.
func (l *logRow) moment(zone *time.Location, keys ...string) time.Time {
	key, v := l.value(keys...)
	at, err := l.timeOf(v, zone)
	l.fail(key, err)
	return at
}

func (l *logRow) require(key string, has bool) {
	if !has {
		l.err = cmp.Or(l.err, fmt.Errorf("%s is missing or null; export that column too, or remove the row", key))
	}
}

// countIn reads a count from JSON that a client or a server wrote, where a wrong one is only unknown.
func countIn(v gjson.Result) record.Opt[int64] {
	if v.Type != gjson.Number || v.Num < 0 || v.Num > record.MaxCount {
		return record.Opt[int64]{}
	}
	return record.Some(v.Int())
}
