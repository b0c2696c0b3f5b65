package perf

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Speeds are one request's, in tokens a second.
type Speeds struct{ Decode, Prefill Difference }

// A stratum holds observations that are much alike.
type stratum struct{ load, size int }

func paceStratum(o *Observation) (stratum, bool) {
	// A few hundred tokens of context make no difference to a step.
	each := o.Context/max(o.Running, 1) + 1000
	return stratum{load: int(math.Log(o.Running) / math.Log(1.4)), size: int(math.Log2(each))}, o.paced()
}

func promptStratum(o *Observation) (stratum, bool) {
	return stratum{load: int(math.Log2(o.Beside + 1)), size: int(math.Log2(o.Prompt + 1))}, o.FirstToken > 0 && o.Prompt > 0
}

// alike returns the observations of each side that the other has enough like. It returns none
// unless those are a fair part of a side.
func alike(sides [2][]Observation, stratumOf func(*Observation) (stratum, bool)) (kept [2][]Observation) {
	var totals [2]int
	counts := map[stratum][2]int{}
	for side, observations := range sides {
		for i := range observations {
			if key, usable := stratumOf(&observations[i]); usable {
				count := counts[key]
				count[side]++
				counts[key] = count
				totals[side]++
			}
		}
	}
	for side, observations := range sides {
		// Where one side has many times the other's, they would pull its fit to where the other has not been.
		taken := map[stratum]float64{}
		kept[side] = slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool {
			key, usable := stratumOf(&o)
			count := counts[key]
			if !usable || min(count[0], count[1]) < 3 {
				return true
			}
			const mostLopsided = 4
			fair := mostLopsided * float64(count[1-side]) * max(float64(totals[side])/float64(totals[1-side]), 1)
			before := taken[key]
			taken[key] += min(fair/float64(count[side]), 1)
			return math.Floor(taken[key]) == math.Floor(before)
		})
	}
	fewest := min(len(kept[0]), len(kept[1]))
	if fewest < MinObservations || 5*fewest < min(totals[0], totals[1]) {
		return [2][]Observation{}
	}
	return kept
}

// LikeForLike fits each side where their loads overlap, and asks both fits about the same loads.
func LikeForLike(before, after []Observation, known Model) Speeds {
	return Speeds{
		Decode:  DecodeSpeeds(before, after, known),
		Prefill: compare(alike([2][]Observation{before, after}, promptStratum), known, prefillSpeeds),
	}
}

// DecodeSpeeds is the first half of [LikeForLike].
func DecodeSpeeds(before, after []Observation, known Model) Difference {
	return compare(alike([2][]Observation{before, after}, paceStratum), known, decodeSpeeds)
}

// A question gives a model's speed for the circumstances of one observation.
type question func(*Model) float64

// decodeSpeeds keeps the prompt tokens in a step the same, as a slower server reads fewer in a second.
func decodeSpeeds(o Observation, own *Model) question {
	perStep := o.Reading * own.PerToken(o.Load)
	return func(m *Model) float64 {
		return 1 / (m.decode(o.Running, o.Context) + m.Costs[PerPromptToken]*perStep)
	}
}

func prefillSpeeds(o Observation, _ *Model) question {
	return func(m *Model) float64 { return o.Prompt / m.FirstToken(o.Prompt, o.beside()) }
}

func compare(sides [2][]Observation, known Model, ask func(Observation, *Model) question) Difference {
	const asked = 50
	// The ceiling was measured on one side at most.
	known.Ceiling = 0
	var fits [2]*Fit
	var questions []question
	for side, observations := range sides {
		if fits[side] = NewFit(observations, known); fits[side] == nil {
			return Difference{}
		}
		for _, o := range thin(observations, asked) {
			questions = append(questions, ask(o, &fits[side].Model))
		}
	}
	logSpeed := func(m *Model) (mean float64) {
		for _, q := range questions {
			mean += math.Log(q(m)) / float64(len(questions))
		}
		return mean
	}
	var speeds [2]float64
	var variance float64
	for side, fit := range fits {
		speeds[side] = math.Exp(logSpeed(&fit.Model))
		variance += stat.Variance(sorted(fit.resampled, func(c *Costs) float64 { return logSpeed(fit.with(*c)) }), nil)
	}
	if math.IsNaN(variance) || math.IsInf(variance, 0) {
		return Difference{}
	}
	return newDifference(speeds[0], speeds[1], variance, min(fits[0].stretches, fits[1].stretches))
}
