package summary

import (
	"testing"

	"tacho/internal/interval"
)

func TestTheHoursToReplayAreSpreadWheneverTheTrafficStarts(t *testing.T) {
	const hour, hours = 60 * minute, 100
	period := interval.Interval{To: hours * hour}
	for _, past := range []int64{0, 15 * minute} {
		m := &Machine{traffic: map[string][]slotTraffic{}}
		for start := past; start < period.To; start += hour {
			for at := start; at < start+30*minute; at += 5 * minute {
				m.traffic["m"] = append(m.traffic["m"], slotTraffic{Interval: interval.Step(at, 5*minute)})
			}
		}
		taken := m.hoursToReplay("m", 4*maxJobs, period)
		if len(taken) != hours/4 || taken.Length() != hours/4*hour {
			t.Errorf("of a job at %d past each hour, it replays %v", past/minute, taken)
		}
	}
}
