package summary

import (
	"cmp"
	"slices"

	"tacho/store/record"
)

// PeakOf returns the fastest level of a calibration that has one.
func PeakOf(c *record.Calibration) record.Level {
	return slices.MaxFunc(c.Levels, func(a, b record.Level) int { return cmp.Compare(a.TotalTokS, b.TotalTokS) })
}

// mostOfPeak is the share of the peak that makes a knee.
const mostOfPeak = 0.9

// KneeOf is the smallest concurrency that gives most of the peak.
func KneeOf(c *record.Calibration) int {
	enough := mostOfPeak * PeakOf(c).TotalTokS
	first := slices.IndexFunc(c.Levels, func(l record.Level) bool { return l.TotalTokS >= enough })
	return c.Levels[max(first, 0)].Concurrency
}

// A cost is the server time that one token takes, in seconds.
type cost struct{ prompt, output float64 }

func (c cost) of(uncached, completion float64) float64 {
	return c.prompt*uncached + c.output*completion
}

// peakCost splits the fastest level's time between prefill and decode. Queueing makes
// prefill look slow at high levels, so the best speed up to there is used.
func peakCost(c *record.Calibration) cost {
	level := PeakOf(c)
	var prefill float64
	for _, l := range c.Levels {
		if l.Concurrency <= level.Concurrency {
			prefill = max(prefill, l.PrefillTokS.V)
		}
	}
	whole := 1 / level.TotalTokS
	if output := whole - level.InputTokens/level.OutputTokens/prefill; output > 0 {
		return cost{prompt: 1 / prefill, output: output}
	}
	return cost{output: whole}
}
