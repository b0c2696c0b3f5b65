// Package period reads times and lengths of time as people type them.
//
// A time is read right or refused. Every word of it must be accounted for, and what
// could mean two moments is an error that says how to choose.
package period

import (
	"fmt"
	"strings"
	"time"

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
		span.To, err = Moment(q.To, now)
		if err != nil {
			return span, fmt.Errorf("%sto: %w", q.Prefix, err)
		}
	}
	start := q.Prefix + "from"
	switch {
	case q.Since != "":
		start = q.Prefix + "since"
		span.From, err = moment(q.Since, now, span.To)
	case q.From != "":
		span.From, err = Moment(q.From, now)
	default:
		span.From = span.To.Add(-Week)
	}
	if err != nil {
		return span, fmt.Errorf("%s: %w", start, err)
	}
	if !span.From.Before(span.To) {
		return span, fmt.Errorf(
			"%s (%s) is not before %sto (%s); a date alone means its midnight, so end with the next day",
			start, span.From.Format(time.DateTime), q.Prefix, span.To.Format(time.DateTime))
	}
	return span, nil
}

// Moment reads a time, or a length of time before now.
func Moment(text string, now time.Time) (time.Time, error) { return moment(text, now, now) }

// moment reads a time, or a length of time before anchor. What is "ago" is before now.
func moment(text string, now, anchor time.Time) (time.Time, error) {
	trimmed := strings.TrimSpace(text)
	if strings.EqualFold(trimmed, "now") {
		return now, nil
	}
	length, err := ParseDuration(strings.TrimPrefix(trimmed, "-"))
	if err != nil || strings.HasPrefix(trimmed, "+") {
		return parser{zone: now.Location(), now: now}.parse(text)
	}
	if strings.HasSuffix(strings.ToLower(trimmed), "ago") {
		anchor = now
	}
	return anchor.Add(-length), nil
}

// ParseTime reads a date, with or without a time, in any common spelling. One
// without a zone is in zone. Unlike [Moment], it takes nothing from today's date.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	return parser{zone: zone}.parse(text)
}
