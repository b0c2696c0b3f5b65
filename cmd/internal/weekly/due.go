package weekly

import (
	"time"

	"github.com/robfig/cron/v3"

	"tacho/store/record"
)

// clockIsUnset reports whether t is from before there was a tacho, as on a
// machine that starts at 1970 or 2000 until NTP answers.
func clockIsUnset(t time.Time) bool { return t.Year() < 2025 }

// plausible reports whether a report can have been due at t, if now is right.
func plausible(t, now time.Time) bool { return !clockIsUnset(t) && !t.After(now) }

// latestDue returns the schedule's latest time up to now, or last if it has had
// none since.
func latestDue(schedule cron.Schedule, last, now time.Time) time.Time {
	passed := func(t time.Time) bool { return !t.IsZero() && !t.After(now) }
	due := schedule.Next(last)
	if !passed(due) {
		return last
	}
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		return due.Add(now.Sub(due).Truncate(every.Delay))
	}
	// A schedule only looks forward, and last may be years of minutes ago. So look
	// ever further back from now for a place to start.
	for back := time.Minute; back < now.Sub(due); back *= 2 {
		if recent := schedule.Next(now.Add(-back)); passed(recent) {
			due = recent
			break
		}
	}
	for next := schedule.Next(due); passed(next); next = schedule.Next(due) {
		due = next
	}
	return due
}

// period is what the report that is due covers. Even the first covers a whole
// turn of the schedule, and so can be compared with the turn before.
func period(schedule cron.Schedule, last, due time.Time) record.Span {
	if onSchedule := schedule.Next(last.Add(-time.Second)).Equal(last); onSchedule {
		return record.Span{From: last, To: due}
	}
	first := schedule.Next(last)
	length := schedule.Next(first).Sub(first)
	return record.Span{From: first.Add(-length), To: due}
}
