package report

import "slices"

// levelTimes returns the microseconds of observed time at each number of
// requests in flight. The last index is the peak.
func levelTimes(samples []*sample, observed intervals) []int64 {
	ends := make([]int64, len(samples))
	for i, s := range samples {
		ends[i] = s.end
	}
	slices.Sort(ends)
	times := []int64{observed.length()}
	var last int64
	for started, ended := 0, 0; ended < len(ends); {
		level := started - ended
		// On a tie the end comes first, so that back-to-back requests read 1.
		now := ends[ended]
		if started < len(samples) && samples[started].start < now {
			now, started = samples[started].start, started+1
		} else {
			ended++
		}
		if level > 0 {
			if spent := observed.overlap(interval{last, now}); spent > 0 {
				times = append(times, make([]int64, max(0, level+1-len(times)))...)
				times[level], times[0] = times[level]+spent, times[0]-spent
			}
		}
		last = now
	}
	return times
}

// A Level is the share of observed time spent with some number of requests in
// flight.
type Level struct {
	Concurrency int    `json:"concurrency"`
	Share       Figure `json:"share"`
}

// A Band is like a Level, for a range such as "5–8".
type Band struct {
	Name  string `json:"name"`
	Share Figure `json:"share"`
}

func (u *Utilization) setConcurrency(m *machine) {
	u.levelTimes = levelTimes(m.samples, m.observed)
	observed := m.observed.length()
	var weighted float64
	bands := make([]int64, band(int64(len(u.levelTimes)-1))+1)
	for level, spent := range u.levelTimes {
		weighted += float64(level) * float64(spent)
		bands[band(int64(level))] += spent
		u.Levels = append(u.Levels, Level{level, share(spent, observed)})
	}
	for b, spent := range bands {
		u.Bands = append(u.Bands, Band{bandName(b), share(spent, observed)})
	}
	u.Busy = share(observed-u.levelTimes[0], observed)
	u.MeanConcurrency, u.PeakConcurrency = figure(weighted/float64(observed)), len(u.levelTimes)-1
}
