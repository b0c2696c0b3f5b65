package report

import (
	"fmt"

	"tacho/report/internal/summary"
	"tacho/store/rollup"
)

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

func newLevels(m *summary.Machine) (levels []Level, bands []Band) {
	observed := m.Observed.Length()
	inBand := make([]int64, rollup.Band(int64(m.PeakConcurrency()))+1)
	for level, spent := range m.Levels {
		levels = append(levels, Level{Concurrency: level, Share: share(spent, observed)})
		inBand[rollup.Band(int64(level))] += spent
	}
	for band, spent := range inBand {
		bands = append(bands, Band{Name: bandName(int64(band)), Share: share(spent, observed)})
	}
	return levels, bands
}

func bandName(band int64) string {
	if band <= 2 {
		return fmt.Sprint(band)
	}
	return fmt.Sprintf("%d–%d", 1<<(band-2)+1, 1<<(band-1))
}
