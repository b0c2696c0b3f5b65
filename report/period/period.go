// Package period reads times and lengths of time as people type them.
package period

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"

	"tacho/store/record"
)

// Week is the length of a period that is not given one.
const Week = 7 * 24 * time.Hour

// A Query is a period as a user gave it. Each part may be empty.
type Query struct {
	Since, From, To string
	// Prefix goes before the parts' names in errors, as "--" does for flags.
	Prefix string
}

// Empty reports whether no part was given.
func (q *Query) Empty() bool { return q.Since+q.From+q.To == "" }

// Span returns the period. Times without a zone are in now's.
func (q *Query) Span(now time.Time) (record.Span, error) {
	if q.Since != "" && q.From != "" {
		return record.Span{}, fmt.Errorf("%ssince and %[1]sfrom both set the start; give one", q.Prefix)
	}
	span := record.Span{To: now.Round(0).Truncate(time.Microsecond)}
	var err error
	if q.To != "" {
		if span.To, err = moment(q.To, now, now); err != nil {
			return span, fmt.Errorf("%sto: %w", q.Prefix, err)
		}
	}
	span.From = span.To.Add(-Week)
	start := q.Prefix + "from"
	if q.Since != "" {
		start = q.Prefix + "since"
		span.From, err = moment(q.Since, now, span.To)
	} else if q.From != "" {
		span.From, err = moment(q.From, now, now)
	}
	if err != nil {
		return span, fmt.Errorf("%s: %w", start, err)
	}
	if !span.From.Before(span.To) {
		return span, fmt.Errorf("%s (%s) is not before %sto (%s); a date alone means its midnight, so end with the next day",
			start, span.From.Format(time.DateTime), q.Prefix, span.To.Format(time.DateTime))
	}
	return span, nil
}

// Moment reads a time, or a length of time before now.
func Moment(text string, now time.Time) (time.Time, error) { return moment(text, now, now) }

// moment reads a time, or a length of time before anchor.
func moment(text string, now, anchor time.Time) (time.Time, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if ago, err := ParseDuration(strings.TrimPrefix(word, "-")); err == nil && !strings.HasSuffix(text, "M") {
		return anchor.Add(-ago), nil
	}
	day := func(ago, hour, minute int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()-ago, hour, minute, 0, 0, now.Location())
	}
	if clock, err := time.Parse("15:04", word); err == nil {
		return day(0, clock.Hour(), clock.Minute()), nil
	}
	switch word {
	case "now":
		return now, nil
	case "today":
		return day(0, 0, 0), nil
	case "yesterday":
		return day(1, 0, 0), nil
	}
	for ago := range 7 {
		if word == strings.ToLower(day(ago, 0, 0).Weekday().String()) {
			return day(ago, 0, 0), nil
		}
	}
	return ParseTime(text, now.Location())
}

// ParseTime reads a date, with or without a time, in any common spelling. One
// without a zone is in zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	// The parser knows "T", "Z" and "UTC" only in capitals.
	spelt := strings.ToUpper(strings.TrimSpace(text))
	t, err := time.Parse(time.RFC3339Nano, spelt)
	if err != nil {
		t, err = parseLoosely(spelt, zone)
	}
	switch {
	case errors.Is(err, dateparse.ErrAmbiguousMMDD):
		return t, fmt.Errorf("%q could be day first or month first; write the year first, like 2026-03-02", text)
	case errors.Is(err, errZoneName):
		return t, fmt.Errorf("%q has a zone name that means different things in different places; give an offset, like +09:00", text)
	case err != nil:
		return t, fmt.Errorf("%q is not a time; write it like 2026-03-02, \"2026-03-02 14:00\" or 2026-03-02T14:00:00Z", text)
	case t.Before(record.AllTime().From) || t.After(record.AllTime().To):
		return t, fmt.Errorf("%q is not between the years 1970 and 2200; give the year in full, like 2026-03-02", text)
	}
	return t, nil
}

var errZoneName = errors.New("unknown zone name")

// yearLast matches dates such as 25/12/2026, 12/25/2026 and 25.12.26.
var yearLast = regexp.MustCompile(`^(\d\d?)[./-](\d\d?)[./-](\d\d(?:\d\d)?)\b`)

func parseLoosely(text string, zone *time.Location) (time.Time, error) {
	if m := yearLast.FindStringSubmatch(text); m != nil {
		day, _ := strconv.Atoi(m[1]) // the pattern admits only digits
		month, _ := strconv.Atoi(m[2])
		if len(m[3]) == 2 || day != month && max(day, month) <= 12 {
			return time.Time{}, dateparse.ErrAmbiguousMMDD
		}
		text = fmt.Sprintf("%s-%02d-%02d%s", m[3], min(day, month), max(day, month), text[len(m[0]):])
	}
	if !strings.Contains(text, ":") {
		return dateparse.ParseIn(text, zone)
	}
	// The parser ignores a zone in many spellings, without a word, so it never sees one.
	m := zoned.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, errors.ErrUnsupported
	}
	name, hours, minutes := m[2], m[3], cmp.Or(m[4], "00")
	utc := name == "Z" || name == "UTC" || name == "GMT"
	if hours != "" {
		offset, _ := time.ParseDuration(hours + "h" + minutes + "m") // the pattern admits only these
		zone = time.FixedZone("", int(offset.Seconds()))
	} else if utc {
		zone = time.UTC
	}
	t, err := dateparse.ParseIn(m[1]+m[5], zone)
	if local, _ := t.Zone(); err == nil && name != "" && !utc && name != local {
		return t, errZoneName
	}
	return t, err
}

// zoned matches all up to the time of day, a zone's name, an offset's hours and
// minutes, and the year that `date` prints last.
var zoned = regexp.MustCompile(`^(.*?\d:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?([A-Z]{1,5})?(?:([+-][01]?\d):?([0-5]\d)?(?: \(?[A-Z ]+\)?)?)?( \d{4})?$`)
