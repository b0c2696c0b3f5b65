package period

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 18, 12, 0, 0, 0, time.FixedZone("KST", 9*3600))
	for want, spellings := range map[string][]string{
		"2026-03-14T15:00:00Z": {
			"2026-03-15", "2026/3/15", "15.03.2026", "3/15/2026", "15 Mar 2026", "March 15, 2026", " sunday ",
			"84h", "3d12h", "2026-03-14t15:00:00z", "2026-03-14 15:00 UTC", "2026-03-14 16:00:00 +01:00",
			"2026-03-15 00:00 KST", "Sat Mar 14 15:00:00 UTC 2026", "Sat, 14 Mar 2026 15:00:00 GMT",
			"Sat, 14 Mar 2026 11:30:00 -0330", "14/Mar/2026:16:00:00 +0100", "March 14, 2026 3:00 pm UTC",
			"Sat Mar 14 2026 16:00:00 GMT+0100 (Central European Standard Time)", "2026-03-14 17:00 UTC+2",
		},
		"2026-03-11T03:00:00Z": {"7d", "1W", "1 week ago", "7 days"},
		"day first or month":   {"03/04/2026"},
		"offset":               {"2026-03-14 15:00 CST"},
		"not a time":           {"soon", "1M", "2026-03-14 15:00 Asia/Tokyo", "2026-03-14 15:00+99"},
		"not before":           {"2027-01-01"},
	} {
		for _, text := range spellings {
			span, err := (&Query{From: text}).Span(now)
			got := span.From.UTC().Format(time.RFC3339)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("%q gives %s, want %s", text, got, want)
			}
		}
	}
}

func FuzzSpan(f *testing.F) {
	f.Add("7d", "25.12.2026 14:00 UTC")
	f.Add("999999w", "monday")
	f.Fuzz(func(t *testing.T, since, to string) {
		span, err := (&Query{Since: since, To: to}).Span(time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC))
		if err == nil && !span.From.Before(span.To) {
			t.Error(span)
		}
	})
}

func TestAWrittenZoneHoldsInEverySpelling(t *testing.T) {
	want := time.Date(2026, 3, 14, 15, 0, 0, 0, time.UTC)
	clocks := []string{
		"15:00%sZ", "15:00%sz", "15:00%s Z", "15:00%s UTC", "15:00%sUTC", "15:00%s+00", "17:00%s+02",
		"17:00%s+02:00", "17:00%s+0200", "17:00%s +0200", "17:00%s +02:00", "10:00%s-05:00",
		"17:00%s +0200 EET", "20:30%s+05:30",
	}
	for _, day := range []string{"2026-03-14T", "2026-03-14 ", "2026/03/14 ", "14.03.2026 "} {
		for _, rest := range []string{"", ":00", ":00.000", ":00.000000"} {
			for _, clock := range clocks {
				text := day + fmt.Sprintf(clock, rest)
				if got, err := ParseTime(text, time.FixedZone("KST", 9*3600)); err != nil || !got.Equal(want) {
					t.Errorf("%q gives %v, %v", text, got.UTC(), err)
				}
			}
		}
	}
}

func TestParseZone(t *testing.T) {
	winter := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{"utc": "+00:00", "+09:00": "+09:00", "UTC-5": "-05:00", "Asia/Tokyo": "+09:00"} {
		if zone, err := ParseZone(text); err != nil || winter.In(zone).Format("-07:00") != want {
			t.Errorf("%s gives %v, %v; want %s", text, zone, err, want)
		}
	}
	for _, text := range []string{"", "EST", "Mars/Olympus", "+25"} {
		if zone, err := ParseZone(text); err == nil {
			t.Errorf("%q gives %v", text, zone)
		}
	}
}
