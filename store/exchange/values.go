package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// A value is one of a row's, with what it takes to read it. Its errors go on from a key's name.
type value struct {
	gjson.Result
	// loose allows text for a number or a truth value.
	loose bool
	// unit is that of a time or a duration which is a bare number, or 0.
	unit time.Duration
}

// absent also holds for a word such as NULL, so it is not for a key that takes text.
func (v value) absent() bool { return v.Type == gjson.Null || v.isLooseText() && isNull(v.Str) }

func (v value) isLooseText() bool { return v.loose && v.Type == gjson.String }

// set fills any field but a time.
func (rd *reading) set(f record.Field, v value) (err error) {
	switch {
	case f.Text != nil && v.Type != gjson.Null:
		*f.Text, err = textOf(v)
	case v.absent():
	case f.Bool != nil:
		*f.Bool, err = truthOf(v)
	case f.Int != nil:
		*f.Int, err = rd.countOf(v)
	case isDuration(f.Name):
		*f.Real, err = rd.millisOf(v)
	default:
		*f.Real, err = rd.realOf(v)
	}
	return err
}

func isDuration(key string) bool { return strings.HasSuffix(key, "_ms") }

func textOf(v value) (string, error) {
	text := v.String()
	switch {
	case v.Type != gjson.String && v.Type != gjson.Number || len(text) > record.MaxNameBytes:
		return "", fmt.Errorf("must be a string of at most %d bytes", record.MaxNameBytes)
	case v.Raw == "" && !utf8.ValidString(text):
		return "", errors.New("is not UTF-8; save the file as UTF-8")
	}
	return text, nil
}

func truthOf(v value) (record.Opt[bool], error) {
	if v.IsBool() {
		return record.Some(v.Bool()), nil
	}
	if v.loose {
		// Spreadsheets translate the two words.
		switch strings.ToLower(strings.TrimSpace(v.String())) {
		case "true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "vero", "waar":
			return record.Some(true), nil
		case "false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "onwaar":
			return record.Some(false), nil
		}
	}
	return record.Opt[bool]{}, errors.New("must be true, false or null")
}

// numberOf may be below 0.
func (rd *reading) numberOf(v value, whole bool) (float64, error) {
	switch {
	case v.Type == gjson.Number:
		return v.Num, nil
	case v.isLooseText():
		plain, err := rd.numbers.plain(strings.TrimSpace(v.Str), whole)
		if err != nil {
			return 0, err
		}
		x, _ := strconv.ParseFloat(plain, 64) // too many digits give infinity, which no caller takes
		return x, nil
	case v.Type == gjson.String:
		return 0, fmt.Errorf("is the text %s; give a number without quotes, or null if unknown", shown(v.Str))
	}
	return 0, errNegative
}

var (
	errNegative = errors.New("must be a number of 0 or more, or null if unknown")
	errTooLarge = errors.New("is too large to be true, or a count that is not whole; correct it, or make it null")
)

func (rd *reading) countOf(v value) (record.Opt[int64], error) {
	x, err := rd.numberOf(v, true)
	switch {
	case err != nil:
		return record.Opt[int64]{}, err
	case x < 0:
		return record.Opt[int64]{}, errNegative
	case x > record.MaxCount || x != math.Trunc(x):
		return record.Opt[int64]{}, errTooLarge
	}
	return record.Some(int64(x)), nil
}

func (rd *reading) realOf(v value) (record.Opt[float64], error) {
	divisor := 1.0
	if number, percent := strings.CutSuffix(v.Str, "%"); percent && v.loose {
		v.Str = number
		divisor = 100
	}
	x, err := rd.numberOf(v, false)
	switch {
	case err != nil:
		return record.Opt[float64]{}, err
	case x < 0:
		return record.Opt[float64]{}, errNegative
	case x > 1e15:
		return record.Opt[float64]{}, errTooLarge
	}
	return record.Some(x / divisor), nil
}

// unitNamed is 0 for a word that is no unit.
func unitNamed(word string) time.Duration {
	switch strings.ToLower(word) {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms", "millis", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "seconds":
		return time.Second
	case "min", "minutes":
		return time.Minute
	case "h", "hours":
		return time.Hour
	}
	return 0
}

var withUnit = regexp.MustCompile(`^(.*\d) ?([a-zµ]+)$`)

// millisOf lets a cell's own unit, as in 1.5s, overrule the column's.
func (rd *reading) millisOf(v value) (record.Opt[float64], error) {
	if v.loose && strings.ContainsAny(v.Str, "snh") {
		if m := withUnit.FindStringSubmatch(v.Str); m != nil && unitNamed(m[2]) != 0 {
			v.Str = m[1]
			v.unit = unitNamed(m[2])
		}
	}
	ms, err := rd.realOf(v)
	if v.unit != 0 && v.unit != time.Millisecond {
		ms.V = math.Round(ms.V*float64(v.unit)/1000) / 1000
	}
	return ms, err
}

var (
	errBareNumber = errors.New("is a number, and no time since 1970. If it counts from the trace's start, give its " +
		"unit and that start, like --column started_at=NAME:ms --start 2026-03-02T00:00Z. " +
		"If a spreadsheet made it, format the column as dates with seconds")
	numeric = regexp.MustCompile(`^\d[\d.,]*([eE]\+\d+)?$`)
)

// timeOf reads a moment. fallback is the zone of one that has none, if the user gave none.
func (rd *reading) timeOf(v value, fallback *time.Location) (time.Time, error) {
	if v.absent() {
		return time.Time{}, nil
	}
	if v.unit != 0 {
		return rd.countedTime(v)
	}
	if !v.loose && !rd.times.told {
		// Each line of JSON stands by itself.
		rd.times.order = ""
	}
	text := v.String()
	bare := numeric.MatchString(text) && !yearLast.MatchString(text)
	if bare && v.loose && scientific.MatchString(text) {
		return time.Time{}, lostDigits(text)
	}
	if bare && v.isLooseText() {
		plain, _ := rd.numbers.plain(text, false) // it may yet be a date, such as 2026.03.02
		text = cmp.Or(plain, text)
	}
	at, err := rd.times.read(text, fallback)
	// A small number would pass for a year.
	if bare && (err != nil && !errors.Is(err, errNoZone) || len(text) < len("20060102")) {
		return at, fmt.Errorf("%s %w", shown(text), errBareNumber)
	}
	return at, err
}

// countedTime reads a number of units since the user's start, or else since 1970.
func (rd *reading) countedTime(v value) (time.Time, error) {
	count, err := rd.numberOf(v, false)
	if err != nil {
		return time.Time{}, err
	}
	micros := math.Round(count * (float64(v.unit) / float64(time.Microsecond)))
	const year = 365 * 24 * 3600e6
	switch {
	case micros < 0 || micros > 230*year:
		return time.Time{}, fmt.Errorf("%s is below 0 or too large; check its unit", shown(v.String()))
	case !rd.Start.IsZero() && micros > 30*year:
		return time.Time{}, fmt.Errorf("%s counts from 1970; leave out --start", shown(v.String()))
	case !rd.Start.IsZero():
		return rd.Start.Add(time.Duration(micros) * time.Microsecond), nil
	case micros < 30*year:
		return time.Time{}, fmt.Errorf("%s is too small to count from 1970; check its unit, or say what it counts "+
			"from, like --start 2026-03-02T00:00Z", shown(v.String()))
	}
	return time.UnixMicro(int64(micros)).UTC(), nil
}

func lostDigits(text string) error {
	return fmt.Errorf("%s has lost digits in a spreadsheet; use the original file, or open that column as text",
		shown(text))
}
