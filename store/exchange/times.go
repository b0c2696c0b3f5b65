package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A DateOrder says which comes first in a date such as 03/04/2026.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// times reads a file's times. A date that can be read in only one way shows how to read the rest.
type times struct {
	parse func(text string, zone *time.Location) (time.Time, error)
	// zone is nil if a time must name its own.
	zone  *time.Location
	order DateOrder
	// told is set if the user gave order.
	told bool
}

var errNoZone = errors.New("has no time zone; add --zone UTC, --zone local or a name like --zone Asia/Tokyo")

var yearLast = regexp.MustCompile(`^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b`)

// read takes a time without a zone to be in the user's, or else in fallback, which may be nil.
func (t *times) read(text string, fallback *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	ordered, err := t.yearFirst(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s %w", shown(text), err)
	}
	zone := cmp.Or(t.zone, fallback)
	at, err := t.parse(ordered, cmp.Or(zone, time.UTC))
	if err != nil {
		// It is not wrapped, as it quotes what may be a prompt.
		return at, errors.New(strings.ReplaceAll(err.Error(), strconv.Quote(ordered), shown(text)))
	}
	if zone != nil {
		return at, nil
	}
	if other, _ := t.parse(ordered, time.FixedZone("", 3600)); !other.Equal(at) {
		return at, fmt.Errorf("%s %w", shown(text), errNoZone)
	}
	return at, nil
}

// yearFirst rewrites a date that starts with its day or month.
func (t *times) yearFirst(text string) (string, error) {
	m := yearLast.FindStringSubmatch(text)
	if m == nil {
		return text, nil
	}
	day, _ := strconv.Atoi(m[1]) // the pattern has shown them to be digits
	month, _ := strconv.Atoi(m[2])
	year := m[3]
	if len(year) == 2 {
		if !t.told {
			return "", errors.New("does not tell which part is the year; add --dates day-first or --dates month-first")
		}
		year = "20" + year
	}
	order := t.order
	switch {
	case min(day, month) > 12:
		return text, nil
	case day > 12:
		order = DayFirst
	case month > 12:
		order = MonthFirst
	case day != month && order == "":
		return "", errors.New("could be day first or month first; add --dates day-first or --dates month-first")
	}
	t.order = cmp.Or(t.order, order)
	if order != t.order {
		return "", fmt.Errorf("is %s, but --dates or the other dates are %s; write them all one way", order, t.order)
	}
	if order == MonthFirst {
		day, month = month, day
	}
	return fmt.Sprintf("%s-%02d-%02d%s", year, month, day, text[len(m[0]):]), nil
}
