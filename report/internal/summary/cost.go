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

// costOf splits a level's time between prefill and decode. Queueing makes
// prefill look slow at high levels, so the best speed up to there is used.
func costOf(c *record.Calibration, level record.Level) cost {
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

// A curve is a calibration's cost at each of its levels.
type curve struct {
	levels []record.Level
	costs  []cost
}

func curveOf(c *record.Calibration) curve {
	costs := make([]cost, len(c.Levels))
	for i, level := range c.Levels {
		costs[i] = costOf(c, level)
	}
	return curve{levels: c.Levels, costs: costs}
}

// at reads the curve between its levels, where throughput is taken to be linear.
func (c curve) at(concurrency float64) cost {
	i := 0
	for i < len(c.levels) && float64(c.levels[i].Concurrency) < concurrency {
		i++
	}
	if i == 0 || i == len(c.levels) {
		return c.costs[max(i-1, 0)]
	}
	from, to := float64(c.levels[i-1].Concurrency), float64(c.levels[i].Concurrency)
	far := (concurrency - from) / (to - from)
	low, high := c.costs[i-1], c.costs[i]
	return cost{
		prompt: low.prompt + far*(high.prompt-low.prompt),
		output: 1 / ((1-far)/low.output + far/high.output),
	}
}
