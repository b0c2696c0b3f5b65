package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// when words the times of some incidents, as in "around 15:00–15:29 on 7 days". There must be one.
func when(incidents summary.Incidents, zone *time.Location) string {
	worst := slices.MaxFunc(incidents, func(a, b *summary.Incident) int {
		return cmp.Or(cmp.Compare(a.Requests.N, b.Requests.N), cmp.Compare(a.Span.Length(), b.Span.Length()))
	})
	if len(incidents) == 1 {
		return between(worst.Span, zone)
	}
	if days := daysLike(worst, incidents, zone); days >= summary.MinCases {
		return fmt.Sprintf("around %s on %d days", clockTimes(worst.Span, zone), days)
	}
	return fmt.Sprintf("%s times, worst %s", unit.Count(int64(len(incidents))), between(worst.Span, zone))
}

// daysLike counts the days with an incident at the worst one's time of day. It is 0 unless those are most of the harm.
func daysLike(worst *summary.Incident, incidents summary.Incidents, zone *time.Location) int {
	const minutesADay, near = 24 * 60, 30
	minuteOf := func(in *summary.Incident) int {
		at := time.UnixMicro(in.Span.From).In(zone)
		return 60*at.Hour() + at.Minute()
	}
	days := map[string]bool{}
	var alike, all int64
	for _, in := range incidents {
		all += in.Requests.N
		if apart := (minuteOf(in) - minuteOf(worst) + minutesADay + near) % minutesADay; apart <= 2*near {
			alike += in.Requests.N
			days[time.UnixMicro(in.Span.From).In(zone).Format(time.DateOnly)] = true
		}
	}
	if 3*alike < 2*all || worst.Span.Span().Duration() > 12*time.Hour {
		return 0
	}
	return len(days)
}

func clockTimes(v interval.Interval, zone *time.Location) string {
	times := []string{time.UnixMicro(v.From).In(zone).Format("15:04"), time.UnixMicro(v.To).In(zone).Format("15:04")}
	return strings.Join(slices.Compact(times), "–")
}

// between words a span, as in "on 2026-03-06 at 15:00–15:29".
func between(v interval.Interval, zone *time.Location) string {
	span := v.Span()
	day := span.From.In(zone).Format(time.DateOnly)
	if day == span.To.In(zone).Format(time.DateOnly) {
		return fmt.Sprintf("on %s at %s", day, clockTimes(v, zone))
	}
	return fmt.Sprintf("from %s to %s", unit.Time(span.From, zone), unit.Time(span.To, zone))
}

func latest(incidents summary.Incidents) *record.Span {
	if len(incidents) == 0 {
		return nil
	}
	last := slices.MaxFunc(incidents, func(a, b *summary.Incident) int { return cmp.Compare(a.Span.To, b.Span.To) })
	return new(last.Span.Span())
}
