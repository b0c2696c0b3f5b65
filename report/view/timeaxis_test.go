package view

import (
	"strings"
	"testing"
	"time"
)

func TestTimeTicksAreRoundAndEvenInTheirZone(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		zone, from string
		length     time.Duration
		want       string
	}{
		{"UTC", "2026-12-19T05:00:00Z", 7 * day, "Dec 20,Dec 21,Dec 22,Dec 23,Dec 24,Dec 25,Dec 26"},
		{"UTC", "2026-12-01T05:00:00Z", 30 * day, "Dec 2,Dec 9,Dec 16,Dec 23,Dec 30"},
		{"UTC", "2026-01-15T00:00:00Z", 365 * day, "Feb 2026,May 2026,Aug 2026,Nov 2026"},
		{"America/New_York", "2026-03-08T05:00:00Z", 4 * time.Hour, "Mar 8,01:00,03:00,04:00,05:00"},
		{"America/New_York", "2026-11-01T04:00:00Z", 4 * time.Hour, "Nov 1,01:00,01:00,02:00,03:00"},
		{"America/Santiago", "2026-09-04T12:00:00Z", 4 * day, "Sep 5,Sep 6,Sep 7,Sep 8"},
		{"Asia/Kathmandu", "2026-03-02T00:00:00Z", day, "06:00,12:00,18:00,Mar 3"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		from, err := time.Parse(time.RFC3339, c.from)
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		for _, tick := range timeTicks(from.In(zone), from.Add(c.length)) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, ","); got != c.want {
			t.Errorf("%s from %s: got %s, want %s", c.zone, c.from, got, c.want)
		}
	}
}
