package exchange

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tacho/internal/spelling"
	"tacho/store/record"
)

// Moments that a log may give in the place of a record's durations.
const (
	endedAt      = "ended_at"
	firstTokenAt = "first_token_at"
)

func isMoment(key string) bool { return key == "started_at" || key == endedAt || key == firstTokenAt }

// A Column says where a file keeps one of a record's keys.
type Column struct {
	Key string
	// Source is the file's name for it. If that is empty, the key is not read.
	Source string
	// Unit is that of a duration or a relative time, or 0.
	Unit time.Duration
}

// Counted reports whether the column holds times as numbers of its unit.
func (c Column) Counted() bool { return isMoment(c.Key) && c.Unit != 0 }

// ParseColumn reads KEY=NAME or KEY=NAME:UNIT.
func ParseColumn(text string) (Column, error) {
	key, source, err := cutKey(text, "NAME, like prompt_tokens=ContextTokens")
	if err != nil {
		return Column{}, err
	}
	c := Column{Key: key, Source: source}
	if colon := strings.LastIndex(source, ":"); colon >= 0 && (isMoment(key) || isDuration(key)) {
		if unit := unitNamed(strings.TrimSpace(source[colon+1:])); unit != 0 {
			c.Source = source[:colon]
			c.Unit = unit
		}
	}
	return c, nil
}

// checkUnit keeps a column whose name speaks of seconds from being read as milliseconds.
func (c Column) checkUnit() error {
	hint := unitIn(c.Source)
	if !isDuration(c.Key) || c.Unit != 0 || hint == "" || hint == "ms" {
		return nil
	}
	return fmt.Errorf("%q may not be in milliseconds; give its unit, like --column %s", c.Source,
		shellWord(c.Key+"="+c.Source+":"+hint))
}

// A Constant is a value that every request of a file gets.
type Constant struct{ Key, Value string }

// ParseConstant reads KEY=VALUE.
func ParseConstant(text string) (Constant, error) {
	key, given, err := cutKey(text, "VALUE, like model=qwen3")
	if err != nil {
		return Constant{}, err
	}
	if key == "id" || key == "latency_ms" || isMoment(key) || isSecret(key) && key != "user" {
		return Constant{}, fmt.Errorf("%s must come from the file; use --column", key)
	}
	c := Constant{Key: key, Value: given}
	trial := reading{Reader: &Reader{Constants: []Constant{c}}, fields: fieldsByName(new(record.Request))}
	return c, trial.setConstants()
}

func (rd *reading) setConstants() error {
	for _, c := range rd.Constants {
		f := rd.fields[c.Key]
		// An option is written the same way whatever the file's decimal mark.
		option := reading{numbers: numbers{decimal: DecimalPoint, told: true}}
		if err := option.set(f, value{Result: textValue(c.Value), loose: true}); err != nil {
			return fmt.Errorf("%s %w", c.Key, err)
		}
	}
	return nil
}

func cutKey(text, example string) (key, rest string, _ error) {
	key, rest, paired := strings.Cut(text, "=")
	if !paired {
		return "", "", fmt.Errorf("%q is not KEY=%s", text, example)
	}
	keys := append(slices.Sorted(maps.Keys(fieldsByName(new(record.Request)))), endedAt, firstTokenAt)
	plain := plainKey(key)
	if slices.Contains(keys, plain) {
		return plain, strings.TrimSpace(rest), nil
	}
	if slices.Contains(keys, plainKey(rest)) {
		return "", "", fmt.Errorf("the record's key comes first: %s=%s", rest, key)
	}
	nearest := guessKey(plain)
	if nearest == "" {
		nearest, _ = spelling.Nearest(plain, keys)
	}
	return "", "", fmt.Errorf("%q is no key of a record; the nearest is %s, and docs/record.md has them all",
		key, nearest)
}

// named returns the user's word on a key.
func (in *Reader) named(key string) (c Column, ok bool) {
	if i := slices.IndexFunc(in.Columns, func(c Column) bool { return c.Key == key }); i >= 0 {
		return in.Columns[i], true
	}
	return Column{}, false
}

// sourceOf is the [plainKey] under which the file should have a key.
func (in *Reader) sourceOf(key string) string {
	if c, ok := in.named(key); ok && c.Source != "" {
		return plainKey(c.Source)
	}
	return key
}

func (in *Reader) namesTime() bool {
	return slices.ContainsFunc(in.Columns, func(c Column) bool { return c.Key == "started_at" || c.Key == endedAt })
}
