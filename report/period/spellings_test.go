package period

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func location(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// checkMoments takes, for each moment in RFC 3339 or each part of an error, the texts that give it.
func checkMoments(t *testing.T, now time.Time, cases map[string][]string) {
	t.Helper()
	for want, texts := range cases {
		for _, text := range texts {
			at, err := Moment(text, now)
			got := at.In(now.Location()).Format(time.RFC3339Nano)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("%q gives %s, want %s", text, got, want)
			}
		}
	}
}

func TestATimeIsReadRightOrRefused(t *testing.T) {
	saturday := time.Date(2026, 12, 26, 10, 0, 0, 0, location(t, "America/New_York"))
	checkMoments(t, saturday, map[string][]string{
		"2026-12-25T14:00:00-05:00": {
			"2026-12-25 2pm", "2026-12-25 2 p.m.", "2026-12-25 2:00\u202fPM", "yesterday 14:00", "2pm yesterday",
			"Friday at 2 PM", "fri 14:00", "2pm on Friday", "Dec 25 14:00", "25th of December, 2pm", "2pm Dec 25",
			"2026-12-25T14", "20261225140000", "20261225T190000Z", "1798225200", "@1798225200", "1798225200000",
			"1798225200000000000", "25-Dec-26 14:00", "Dec. 25, '26 14:00 pm", "2026年12月25日 14:00",
			"2026:12:25 14:00:00", "Fri Dec 25 14:00:00 EST 2026", "yesterday 19:00 UTC", "2026-12-25 14:00 EST-05",
			"Fri 25 Dec 2026 02:00:00 PM EST", "20 hours ago",
		},
		"2026-12-25T14:12:56-05:00":    {"Dec 25 14:12:56"},
		"2026-12-25T14:00:00.25-05:00": {"2026-12-25 14:00:00,250", "1798225200.25", "1798225200250"},
		"2026-12-26T09:00:00-05:00":    {"9am", "9 A.M.", "9:00", "today 9am", "saturday 9am"},
		"2026-12-26T00:00:00-05:00":    {"12am", "midnight", "today", "Dec 26", "26 Dec 26"},
		"2026-12-26T00:30:00-05:00":    {"12:30am", "00:30 am"},
		"2026-12-26T12:00:00-05:00":    {"12pm", "noon", "12 noon", "today at noon"},
		"2026-12-21T09:00:00-05:00":    {"monday 9am", "Mon, Dec 21 9am"},
		"2026-12-31T00:00:00-05:00":    {"Dec 31"},
		"2026-03-01T00:00:00-05:00":    {"Mar 1", "2026-03", "March 2026"},
		"2026-11-01T01:30:00-04:00":    {"2026-11-01 01:30 EDT", "2026-11-01 01:30 -04:00"},
		"2026-11-01T01:30:00-05:00":    {"2026-11-01 01:30 EST"},

		"add -04:00 for the first or -05:00": {"2026-11-01 01:30"},
		"skipped":                            {"2026-03-08 02:30"},
		"2026-12-25 is a Friday":             {"Mon Dec 25 2026", "Thursday 2026-12-25 14:00"},
		"which year":                         {"Jan 5", "Feb 29", "Dec 25 14", "Dec 25 at 14"},
		"start or the end":                   {"friday midnight"},
		"zone name":                          {"2026-12-25 14:00 EDT", "2026-12-25 14:00 EST+5"},
		"1970 and 2200":                      {"Dec 25 1400", "1969-01-01"},
		"not a time": {
			"2026-02-30", "31 April 2026", "2026-13-01", "13am", "0pm", "0:30pm", "25:00", "14:60", "14:5", "2.30pm",
			"2026-12-25 2", "2026-12 2pm", "2026-12-25-09:00", "2026122514", "9am 10am", "12/25", "last monday",
			"yesterday 2026-12-20", "1 2h", "1M ago", "+5m", "2:00 +0100 pm", "14:00 +0200 UTC", "at", "",
		},
	})
}

func TestADateWithoutAYearAfterNewYear(t *testing.T) {
	checkMoments(t, time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC), map[string][]string{
		"2026-12-31T23:00:00Z": {"Dec 31 23:00:00", "thursday 11pm"},
		"2027-01-03T00:00:00Z": {"Jan 3", "tomorrow"},
	})
}

func TestADayWhoseMidnightIsSkippedOrRepeated(t *testing.T) {
	checkMoments(t, time.Date(2026, 3, 9, 0, 30, 0, 0, location(t, "America/Havana")), map[string][]string{
		"2026-03-08T01:00:00-04:00": {"2026-03-08", "yesterday", "sunday"},
		"2025-11-02T00:00:00-04:00": {"2025-11-02"},
	})
}

func TestSinceCountsFromTheEndUnlessItSaysAgo(t *testing.T) {
	now := time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC)
	for since, want := range map[string]time.Duration{"3d": 72 * time.Hour, "3 days ago": 48 * time.Hour} {
		span, err := (&Query{Since: since, To: "1 day ago"}).Span(now)
		if err != nil || span.Duration() != want {
			t.Errorf("%q gives %v, %v", since, span, err)
		}
	}
}

func TestParseTimeTakesNothingFromToday(t *testing.T) {
	for _, text := range []string{"14:00Z", "Dec 25 14:00Z", "yesterday 14:00Z", "monday", "1h"} {
		if got, err := ParseTime(text, time.UTC); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

// corrupt spoils a text without making it the spelling of another moment.
func corrupt(random *rand.Rand, text string) string {
	words := strings.Fields(text)
	i := random.IntN(len(words))
	strays := []string{"x", "ish", "?", "99", "7", "next", "13:61", "o'clock", "-", ",", "at", words[i]}
	switch stray := strays[random.IntN(len(strays))]; random.IntN(3) {
	case 0:
		words[i] += " " + stray
	case 1:
		words[i] = stray + " " + words[i]
	default:
		words[i] = strings.ToUpper(words[i]) + "\u00a0"
	}
	return strings.Join(words, " ")
}

func TestWhateverIsAcceptedIsTheRightMoment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	zones := []*time.Location{
		time.UTC, location(t, "America/New_York"), location(t, "Europe/Berlin"), location(t, "Australia/Adelaide"),
	}
	for range 10_000 {
		zone := zones[random.IntN(len(zones))]
		want := time.Unix(1_750_000_000+random.Int64N(100_000_000), 0).Truncate(30 * time.Minute).In(zone)
		now := want.Add(time.Duration(random.Int64N(int64(300 * 24 * time.Hour))))
		date := pick("2006-01-02", "2006/1/2", "Jan 2 2006", "January 2, 2006", "Mon, 02 Jan 2006", "2-Jan-2006",
			"Monday 2 January 2006", "Jan 2", "2 January", "02.01.2006", "1/2/2006", "20060102")
		clock := pick("15:04", "15:04:05", "15:04:05.000", "3:04pm", "3:04:05PM", "03:04PM")
		if want.Minute() == 0 {
			clock = pick(clock, "3pm", "3PM")
		}
		clock += pick("", "", " MST", " -0700", "Z07:00", " -07:00 (MST)")
		text := want.Format(pick(date+" "+clock, date+" at "+clock, clock+" "+date))
		if random.IntN(20) == 0 {
			text = strconv.FormatInt(want.Unix(), 10) + pick("", "000", "000000", ".0")
		}

		got, err := Moment(text, now)
		ambiguous := err != nil && (strings.Contains(err.Error(), "day first") ||
			strings.Contains(err.Error(), "twice") || strings.Contains(err.Error(), "which year"))
		if !ambiguous && !got.Equal(want) {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
		if !strings.Contains(date, "2006") {
			continue // a stray number would be its year
		}
		text = corrupt(random, text)
		if got, err := Moment(text, now); err == nil && !got.Equal(want) {
			t.Errorf("corrupted, %q gives %v; want %v", text, got, want)
		}
	}
}
