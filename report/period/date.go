package period

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Dates in this file are midnights in UTC, where every day is as long as the next.

var (
	dateSeparators = regexp.MustCompile(`[ ,./年月日-]+`)
	ordinal        = regexp.MustCompile(`\b(\d\d?)(?:st|nd|rd|th)\b`)
	// yearLast matches dates such as 25 12 2026, 12 25 2026 and 25 12 26.
	yearLast = regexp.MustCompile(`^(\d\d?) (\d\d?) (\d\d|\d{4})$`)
	// hourOrYear matches the end of "Dec 25 14".
	hourOrYear = regexp.MustCompile(`(?:[^,] |at )(?:[01]\d|2[0-4]) *$`)
)

// readDate reads all of text as a date. With a time of day, it must name a day, or be empty for today.
func (p parser) readDate(text string, hasClock bool) (time.Time, error) {
	words := strings.Fields(dateSeparators.ReplaceAllString(ordinal.ReplaceAllString(text, "$1"), " "))
	words = slices.DeleteFunc(words, isFiller)
	if len(words) == 0 && hasClock {
		words = []string{"today"}
	}
	if len(words) == 1 && !p.now.IsZero() {
		if day, ok := p.namedDay(words[0]); ok {
			return day, nil
		}
	}
	var weekday string
	if i := slices.IndexFunc(words, isWeekday); i >= 0 {
		weekday = words[i]
		words = slices.Delete(words, i, i+1)
	}
	if i := slices.Index(words, "sept"); i >= 0 {
		words[i] = "sep"
	}
	date := strings.Join(words, " ")
	if month, ok := parseFirst(date, "2006", "2006 1", "Jan 2006", "January 2006"); ok && !hasClock && weekday == "" {
		return month, nil
	}
	day, err := p.calendarDay(date, hasClock || !hourOrYear.MatchString(text))
	if err == nil && weekday != "" && !namesWeekday(weekday, day.Weekday()) {
		return day, fmt.Errorf("names the wrong day of the week, as %s is a %s; correct one of the two",
			day.Format(time.DateOnly), day.Weekday())
	}
	return day, err
}

// calendarDay reads words that single spaces part. shortYear allows a year of two digits after a month's name.
func (p parser) calendarDay(date string, shortYear bool) (time.Time, error) {
	if m := yearLast.FindStringSubmatch(date); m != nil {
		first := number(m[1])
		second := number(m[2])
		if len(m[3]) == 2 || first != second && max(first, second) <= 12 {
			return time.Time{}, errOrder
		}
		date = fmt.Sprintf("%s %d %d", m[3], min(first, second), max(first, second))
	}
	if day, ok := parseFirst(date, "2006 1 2", "20060102", "2006 Jan 2", "2006 January 2"); ok {
		return day, nil
	}
	for _, layout := range []string{"Jan 2", "January 2", "2 Jan", "2 January"} {
		if day, ok := parseFirst(date, layout+" 2006", layout+" '06"); ok {
			return day, nil
		}
		if day, ok := parseFirst(date, layout+" 06"); ok {
			if !shortYear {
				return day, errYear
			}
			return day, nil
		}
		if day, ok := parseFirst(date, layout); ok {
			return p.inferYear(day.Month(), day.Day())
		}
	}
	return time.Time{}, errNotATime
}

// inferYear takes the last such day, or one in the month to come, as a period may end there.
func (p parser) inferYear(month time.Month, dayOfMonth int) (time.Time, error) {
	if p.now.IsZero() {
		return time.Time{}, errYear
	}
	latest := p.today().AddDate(0, 0, 31)
	day := time.Date(latest.Year(), month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if day.After(latest) {
		day = time.Date(latest.Year()-1, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	}
	// In December, "Jan 5" may be this year's or the next. Most years have no "Feb 29".
	if day.Year() > p.now.Year() || day.Month() != month {
		return time.Time{}, errYear
	}
	return day, nil
}

func (p parser) today() time.Time {
	return time.Date(p.now.Year(), p.now.Month(), p.now.Day(), 0, 0, 0, 0, time.UTC)
}

// namedDay takes a weekday for the last one, today included.
func (p parser) namedDay(word string) (day time.Time, ok bool) {
	switch word {
	case "today":
		return p.today(), true
	case "yesterday":
		return p.today().AddDate(0, 0, -1), true
	case "tomorrow":
		return p.today().AddDate(0, 0, 1), true
	}
	for ago := range 7 {
		if day := p.today().AddDate(0, 0, -ago); namesWeekday(word, day.Weekday()) {
			return day, true
		}
	}
	return time.Time{}, false
}

func namesWeekday(word string, day time.Weekday) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), word)
}

func isWeekday(word string) bool {
	for day := range time.Weekday(7) {
		if namesWeekday(word, day) {
			return true
		}
	}
	return false
}

func isFiller(word string) bool { return word == "at" || word == "on" || word == "of" || word == "the" }

// isDateWord tells the words of a date from a zone's abbreviation.
func isDateWord(word string) bool {
	_, isMonth := parseFirst(word, "Jan", "January")
	return isMonth || word == "sept" || word == "today" || isWeekday(word) || isFiller(word)
}
