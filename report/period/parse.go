package period

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tacho/store/record"
)

// Each of these errors goes on from the quoted text.
var (
	errNotATime = errors.New(`is not a time; write it like 2026-03-02, "2026-03-02 14:00" or 2026-03-02T14:00:00Z`)
	errOrder    = errors.New("could be day first or month first; write the year first, like 2026-03-02")
	errYear     = errors.New("does not tell which year; give the year in full, like 2026-03-02")
	errRange    = errors.New("is not between the years 1970 and 2200; give the year in full, like 2026-03-02")
	errMidnight = errors.New("could be the start or the end of that day; write 00:00, with the day that it starts")
	errZoneName = errors.New(
		"has a zone name that means different things in different places; give an offset, like +09:00")
)

// A parser reads a moment as a time of day, a zone that follows it, and a date in
// the words around them.
type parser struct {
	// zone is that of a time that names none.
	zone *time.Location
	// now completes "yesterday" or "Dec 25". If it is zero, they are refused.
	now time.Time
}

func (p parser) parse(text string) (time.Time, error) {
	t, err := p.read(text)
	if all := record.AllTime(); err == nil && (t.Before(all.From) || t.After(all.To)) {
		err = errRange
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%q %w", text, err)
	}
	return t, nil
}

func (p parser) read(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return t, nil
	}
	text = strings.Join(strings.Fields(strings.ToLower(text)), " ")
	if m := epoch.FindStringSubmatch(text); m != nil {
		return p.readEpoch(m[1], m[2])
	}
	text = respell(text)
	if strings.Contains(text, "midnight") {
		return time.Time{}, errMidnight
	}
	if at := timeOfDay.FindStringSubmatchIndex(text); at != nil {
		return p.readAround(text[:at[0]], text[at[2]:at[3]], text[at[1]:])
	}
	day, err := p.readDate(text, false)
	return startOfDay(day, p.zone), err
}

// readAround reads a text that has a time of day.
func (p parser) readAround(before, clockWord, after string) (time.Time, error) {
	clock, err := readClock(clockWord)
	if err != nil {
		return time.Time{}, err
	}
	zone, after, err := cutZone(after, p.zone)
	if err != nil {
		return time.Time{}, err
	}
	if !p.now.IsZero() {
		p.now = p.now.In(zone.location)
	}
	day, err := p.readDate(before+" "+after, true)
	if err != nil {
		return time.Time{}, err
	}
	return zone.resolve(day.Add(clock))
}

// epoch matches seconds since 1970, or milli-, micro- or nanoseconds, and a fraction.
var epoch = regexp.MustCompile(`^@?(\d{10}(?:\d{3}){0,3})(?:\.(\d+))?$`)

func (p parser) readEpoch(digits, fraction string) (time.Time, error) {
	// 2026122514 is more likely an hour of Christmas than a second of 2034.
	if _, err := time.Parse("2006010215", digits); err == nil && strings.HasPrefix(digits, "20") {
		return time.Time{}, errNotATime
	}
	return time.Unix(number(digits[:10]), nanoseconds(digits[10:]+fraction)).In(p.zone), nil
}

// number reads what a pattern has shown to be a few digits. None are 0.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// nanoseconds reads the digits after a second's decimal point.
func nanoseconds(fraction string) int64 { return number((fraction + "000000000")[:9]) }

// respellings set the time of day apart, with colons, in the formats that do not.
var respellings = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{pattern: regexp.MustCompile(`^(\d{8})[t _-]?(\d\d)(\d\d)(\d\d)(\D|$)`), with: "$1 $2:$3:$4$5"}, // ISO 8601, basic
	{pattern: regexp.MustCompile(`^(\d{4}):(\d\d):(\d\d)\b`), with: "$1-$2-$3"},                     // Exif
	{pattern: regexp.MustCompile(`(/[a-z]{3}/\d{4}):`), with: "$1 "},                                // access logs
	{pattern: regexp.MustCompile(`(\d)[t_,](\d\d?:)`), with: "$1 $2"},
	{pattern: regexp.MustCompile(`^(\d{4}[/-]\d\d?[/-]\d\d?)[t ](\d\d)(z?)$`), with: "$1 $2:00$3"},
	// A minus here is as likely to stand before a time of day.
	{pattern: regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(z| utc| gmt|\+\d\d:?\d\d)$`), with: "$1 00:00$2"},
	{pattern: regexp.MustCompile(`\b(?:12 ?)?(?:noon|midday)\b`), with: "12:00"},
	{pattern: regexp.MustCompile(`^midnight$`), with: "00:00"},
	{pattern: regexp.MustCompile(`(\d) ?([ap])\.?m\b\.?`), with: "$1${2}m"},
}

func respell(text string) string {
	for _, r := range respellings {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	return text
}

// timeOfDay matches a word that starts with an hour and goes on as only a time does.
var timeOfDay = regexp.MustCompile(`(?:^| )(\d\d?(?::[\d:]+(?:[.,]\d+)?(?:[ap]m)?|[ap]m))`)

// readClock returns how far a clock's reading is from 00:00.
func readClock(word string) (time.Duration, error) {
	if strings.HasSuffix(word, "pm") && zeroHour.MatchString(word) {
		return 0, errNotATime
	}
	t, ok := parseFirst(word, "15:04", "15:4:05", "3pm", "3:04pm", "3:4:05pm")
	if !ok {
		// In "14:00pm", the last letters say nothing new.
		t, ok = parseFirst(strings.TrimSuffix(word, "pm"), "15:04", "15:4:05")
	}
	if !ok {
		return 0, errNotATime
	}
	return t.Sub(t.Truncate(24 * time.Hour)), nil
}

// zeroHour matches the start of "0:30pm", which the standard library takes for 12:30.
var zeroHour = regexp.MustCompile(`^0+\D`)

// parseFirst reads text by the first layout that fits all of it.
func parseFirst(text string, layouts ...string) (t time.Time, ok bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
