package period

import (
	"strings"
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 18, 12, 0, 0, 0, time.FixedZone("KST", 9*3600))
	for want, spellings := range map[string][]string{
		"2026-03-14T15:00:00Z": {"2026-03-15", "2026/3/15", "15.03.2026", "3/15/2026", "15 Mar 2026", "March 15, 2026", " sunday ", "84h", "3d12h",
			"2026-03-14t15:00:00z", "2026-03-14 15:00 UTC", "2026-03-14 16:00:00 +01:00", "2026-03-15 00:00 KST"},
		"2026-03-11T03:00:00Z": {"7d", "1W", "1 week ago", "7 days"},
		"day first or month":   {"03/04/2026"},
		"offset":               {"2026-03-14 15:00 CST"},
		"not a time":           {"soon", "1M"},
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
