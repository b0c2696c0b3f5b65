package period

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A writtenZone is what a text says of its zone.
type writtenZone struct {
	location *time.Location
	// abbreviation, if there is one, must be the location's at that time.
	abbreviation string
}

const maxOffset = 14 * time.Hour

var (
	// zoneName matches an abbreviation, or a short word of the date.
	zoneName = regexp.MustCompile(`^ ?([a-z]{1,5})\b`)
	// zoneOffset matches a sign, hours and minutes.
	zoneOffset = regexp.MustCompile(`^ ?([+-])(\d\d?)(?::?([0-5]\d))?\b`)
	// zoneRemark matches a zone's name in full, which says nothing that its offset has not.
	zoneRemark = regexp.MustCompile(`^ (?:\([^()]*\)|[a-z ]+ time\b)`)
)

// cutZone reads the zone, if any, that follows a time of day.
func cutZone(text string, local *time.Location) (zone writtenZone, rest string, err error) {
	name, rest := cutZoneName(text)
	m := zoneOffset.FindStringSubmatch(rest)
	switch {
	case m == nil && isUTC(name):
		return writtenZone{location: time.UTC}, rest, nil
	case m == nil:
		return writtenZone{location: local, abbreviation: name}, rest, nil
	}
	offset := time.Duration(number(m[2]))*time.Hour + time.Duration(number(m[3]))*time.Minute
	label, rest := cutZoneName(zoneRemark.ReplaceAllString(rest[len(m[0]):], ""))
	if offset > maxOffset || offset != 0 && isUTC(label) {
		return zone, "", errNotATime
	}
	if m[1] == "-" {
		offset = -offset
	}
	// POSIX writes EST+5 for what others call -05:00, so only a name that agrees will do.
	if name != "" && !isUTC(name) && !usesOffset(local, name, offset) {
		return zone, "", errZoneName
	}
	return writtenZone{location: time.FixedZone("", int(offset.Seconds()))}, rest, nil
}

func cutZoneName(text string) (name, rest string) {
	m := zoneName.FindStringSubmatch(text)
	if m == nil || isDateWord(m[1]) || m[1] == "am" || m[1] == "pm" {
		return "", text
	}
	return m[1], text[len(m[0]):]
}

func isUTC(name string) bool { return name == "z" || name == "utc" || name == "gmt" }

// usesOffset reports whether the abbreviation stands for that offset in the location.
func usesOffset(location *time.Location, abbreviation string, offset time.Duration) bool {
	t, err := time.ParseInLocation("2006 MST", "2026 "+strings.ToUpper(abbreviation), location)
	utc := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	return err == nil && t.Location() == location && utc.Sub(t) == offset
}

// resolve returns the one moment at which the zone's clocks read as wall does in UTC.
func (z writtenZone) resolve(wall time.Time) (time.Time, error) {
	moments := momentsAt(wall, z.location)
	if len(moments) == 0 {
		return time.Time{}, errors.New(
			"was skipped when the clocks went forward; give another time, or an offset, like +09:00")
	}
	moments = slices.DeleteFunc(moments, func(t time.Time) bool {
		name, _ := t.Zone()
		return z.abbreviation != "" && !strings.EqualFold(name, z.abbreviation)
	})
	switch len(moments) {
	case 0:
		return time.Time{}, errZoneName
	case 1:
		return moments[0], nil
	}
	return time.Time{}, fmt.Errorf("came twice, as the clocks went back; add %s for the first or %s for the second",
		moments[0].Format("-07:00"), moments[1].Format("-07:00"))
}

// momentsAt returns each moment, in order, at which the location's clocks read as wall does in UTC.
func momentsAt(wall time.Time, location *time.Location) []time.Time {
	var moments []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		offset := offsetAt(wall.Add(near), location)
		t := wall.Add(-offset).In(location)
		if offsetAt(t, location) == offset && !slices.ContainsFunc(moments, t.Equal) {
			moments = append(moments, t)
		}
	}
	return moments
}

func offsetAt(t time.Time, location *time.Location) time.Duration {
	_, seconds := t.In(location).Zone()
	return time.Duration(seconds) * time.Second
}

// startOfDay is the day's first moment, also where the clocks skip or repeat its midnight.
func startOfDay(day time.Time, location *time.Location) time.Time {
	if moments := momentsAt(day, location); len(moments) > 0 {
		return moments[0]
	}
	return day.Add(-offsetAt(day.AddDate(0, 0, -1), location)).In(location)
}

// ParseZone reads UTC, local, an offset such as +09:00, or a place such as Asia/Tokyo.
func ParseZone(text string) (*time.Location, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "local") {
		return time.Local, nil
	}
	zone, rest, err := cutZone(strings.ToLower(text), time.UTC)
	if err == nil && rest == "" && zone.abbreviation == "" && text != "" {
		return zone.location, nil
	}
	// An abbreviation such as EST loads too, but without its summer time.
	if place, err := time.LoadLocation(text); err == nil && strings.Contains(text, "/") {
		return place, nil
	}
	return nil, fmt.Errorf("%q is not a time zone; give UTC, local, an offset like +09:00 or a place like Asia/Tokyo",
		text)
}
