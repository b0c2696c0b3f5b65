package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"tacho/internal/spelling"
	"tacho/report/period"
	"tacho/store/postgres"
)

// A field is one setting of a struct. Whether its value comes from the file, a
// variable or a flag, it goes through parse, and so gets the same errors.
type field struct {
	value reflect.Value
	oneOf string // the "oneof" tag: the allowed words
}

func fieldsOf(table reflect.Value) map[string]field {
	fields := map[string]field{}
	for _, f := range reflect.VisibleFields(table.Type()) {
		if key := f.Tag.Get("key"); key != "" {
			fields[key] = field{value: table.FieldByIndex(f.Index), oneOf: f.Tag.Get("oneof")}
		}
	}
	return fields
}

// isTables reports whether v is set by [[tables]].
func isTables(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct &&
		!reflect.PointerTo(v.Type().Elem()).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (f field) parse(text string) (err error) {
	text = strings.TrimSpace(text)
	switch to := f.value.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return to.UnmarshalText([]byte(text))
	case *time.Duration:
		*to, err = period.ParseDuration(text)
	case *bool:
		*to, err = strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *int64:
		*to, err = strconv.ParseInt(text, 10, 64)
		if err != nil || *to < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more, like 4096", text)
		}
	case *float64:
		*to, err = strconv.ParseFloat(text, 64)
		if err != nil || !(*to >= 0) || math.IsInf(*to, 0) {
			return fmt.Errorf("%q is not a number of 0 or more, like 339 or 0.25", text)
		}
	default:
		return f.parseWords(text)
	}
	return err
}

// parseWords sets a string, or a list from comma-separated text.
func (f field) parseWords(text string) error {
	if f.value.Kind() == reflect.Slice {
		return f.parseList(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }))
	}
	if f.oneOf != "" {
		text = strings.ToLower(text)
		if text != "" && !slices.Contains(strings.Split(f.oneOf, ", "), text) {
			return fmt.Errorf("%q is not one of %s", text, f.oneOf)
		}
	}
	f.value.SetString(text)
	return nil
}

func (f field) parseList(texts []string) error {
	f.value.SetZero()
	for _, text := range texts {
		item := field{value: reflect.New(f.value.Type().Elem()).Elem(), oneOf: f.oneOf}
		if err := item.parse(text); err != nil {
			return err
		}
		f.value.Set(reflect.Append(f.value, item.value))
	}
	return nil
}

// A decoder copies parsed TOML into the settings.
type decoder struct {
	folder string // the file's, which relative paths start from
}

// table sets to's fields. where names the table in errors.
func (d decoder) table(to reflect.Value, from map[string]any, where string) error {
	fields := fieldsOf(to)
	seen := map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(from)) {
		key := strings.NewReplacer("-", "_", "quantization", "quantisation").Replace(strings.ToLower(written))
		f, ok := fields[key]
		var err error
		switch {
		case !ok:
			return unknownKey(where, written, key, fields)
		case seen[key]:
			return fmt.Errorf("%s%s is set twice, in two spellings; keep one", where, key)
		case isTables(f.value):
			err = d.tables(f.value, from[written], where, key)
		default:
			err = d.value(f, from[written])
			if err != nil {
				err = fmt.Errorf("%s%s: %w", where, key, err)
			}
		}
		if err != nil {
			return err
		}
		seen[key] = true
	}
	return nil
}

func (d decoder) tables(to reflect.Value, from any, where, key string) error {
	list, ok := from.([]any)
	if !ok {
		list = []any{from}
	}
	for i, item := range list {
		table, ok := item.(map[string]any)
		if !ok {
			return fmt.Errorf("%s%s is a table: "+
				"write [[%[2]s]] on a line, and its settings below, as in config.example.toml", where, key)
		}
		to.Set(reflect.Append(to, reflect.New(to.Type().Elem()).Elem()))
		if err := d.table(to.Index(i), table, fmt.Sprintf("%s[[%s]] number %d: ", where, key, i+1)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) value(f field, from any) error {
	list, isList := from.([]any)
	if _, isTable := from.(map[string]any); isTable || isList && f.value.Kind() != reflect.Slice {
		return errors.New("give one value, not a list or a table")
	}
	if isList {
		texts := make([]string, len(list))
		for i, item := range list {
			texts[i] = fmt.Sprint(item)
		}
		return f.parseList(texts)
	}
	err := f.parse(fmt.Sprint(from))
	path, ok := f.value.Addr().Interface().(*Path)
	if ok && *path != "" && !filepath.IsAbs(string(*path)) && !postgres.IsURL(string(*path)) {
		*path = Path(filepath.Join(d.folder, string(*path)))
	}
	return err
}

func unknownKey(where, written, key string, fields map[string]field) error {
	keys := slices.Sorted(maps.Keys(fields))
	if _, top := fieldsOf(reflect.ValueOf(Config{}))[key]; top && where != "" {
		return fmt.Errorf("%s%s does not belong in this table; move it above the first [[table]]", where, key)
	}
	if meant, distance := spelling.Nearest(key, keys); distance <= max(2, len(key)/3) {
		return fmt.Errorf("%s%q is not a setting; did you mean %s?", where, written, meant)
	}
	return fmt.Errorf("%s%q is not a setting; those allowed here are %s", where, written, strings.Join(keys, ", "))
}
