package perf

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Speeds are one request's, in tokens a second.
type Speeds struct{ Decode, Prefill Difference }

// A stratum holds observations that are much alike.
type stratum struct {
	load, size int
	// ownPrompt is 0 for a stream. For the rest, it is how much of their time may have gone on the prompt.
	ownPrompt int
}

func paceStratum(o *Observation) (stratum, bool) {
	if !o.paced() {
		return stratum{}, false
	}
	// A few hundred tokens of context make no difference to a step.
	each := o.Context/max(o.Running, 1) + 1000
	s := stratum{load: int(math.Log(o.Running) / math.Log(1.4)), size: int(math.Log2(each))}
	if o.Whole {
		s.ownPrompt = 1 + int(math.Log2(1+o.Prompt/o.Tokens/2))
	}
	return s, true
}

func streamStratum(o *Observation) (stratum, bool) {
	s, usable := paceStratum(o)
	return s, usable && !o.Whole
}

func promptStratum(o *Observation) (stratum, bool) {
	s := stratum{load: int(math.Log2(o.Beside + 1)), size: int(math.Log2(o.Prompt + 1))}
	// The first token after a shorter prompt is nearly all overhead.
	const shortest = 64
	return s, o.FirstToken > 0 && o.Prompt >= shortest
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
	prompts := alike([2][]Observation{before, after}, promptStratum)
	return Speeds{
		Decode:  DecodeSpeeds(before, after, known),
		Prefill: compare(prompts, known, measure{ask: prefillSpeeds, missed: firstTokensMissed}),
	}
}

// DecodeSpeeds is the first half of [LikeForLike]. It goes by the streams if they will do, as the
// time of any other request includes its prompt, of which an unknown part may have been cached.
func DecodeSpeeds(before, after []Observation, known Model) Difference {
	sides := [2][]Observation{before, after}
	decoding := measure{ask: decodeSpeeds}
	streams := alike(sides, streamStratum)
	const plenty = 5 * MinObservations
	if min(len(streams[0]), len(streams[1])) >= plenty {
		return compare(streams, known, decoding)
	}
	if all := alike(sides, paceStratum); len(all[0]) > 0 {
		return compare(all, known, decoding)
	}
	return compare(streams, known, decoding)
}

// SamePrompts reports whether the two sides' prompts are spread alike in size.
func SamePrompts(before, after []Observation) bool {
	if len(before) == 0 || len(after) == 0 {
		return true
	}
	// Sizes that differ by a few percent are the same, however narrow their spread.
	const near = 1.05
	size := func(o *Observation) float64 { return o.Prompt }
	was := sorted(before, size)
	is := sorted(after, size)
	// This is Kolmogorov and Smirnov's bound, with some room for the turns of a conversation being alike.
	slack := 0.05 + 1.36*math.Sqrt(1/float64(len(was))+1/float64(len(is)))
	for share := 0.0; share+slack <= 1; share += 0.01 {
		longer := quantile(is, share) > near*quantile(was, share+slack)
		shorter := quantile(was, share) > near*quantile(is, share+slack)
		if longer || shorter {
			return false
		}
	}
	return true
}

// A measure is one kind of speed.
type measure struct {
	ask func(Observation, *Model) question
	// missed, if set, gives the log of how much longer than a fit says they took on average, and its variance.
	missed func([]Observation, *Fit) (mean, variance float64)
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

// firstTokensMissed is needed as a fit goes mostly by the paces. And where cached tokens are not
// reported, it follows either the hits or the misses, and may not choose alike on both sides.
func firstTokensMissed(observations []Observation, fit *Fit) (mean, variance float64) {
	residuals := make([]float64, len(observations))
	for i := range observations {
		residuals[i] = fit.firstTokenRow(&observations[i]).residual
	}
	const wild = 0.05
	inOrder := slices.Sorted(slices.Values(residuals))
	least := quantile(inOrder, wild)
	most := quantile(inOrder, 1-wild)
	counts := make([]Count, len(residuals))
	for i, residual := range residuals {
		counts[i] = Count{Part: min(max(residual, least), most), Whole: 1}
	}
	missed := rateOf(counts)
	return missed.value, missed.variance
}

// logSpeed is the mean of the answers' logs.
func logSpeed(m *Model, questions []question) (mean float64) {
	for _, q := range questions {
		mean += math.Log(q(m)) / float64(len(questions))
	}
	return mean
}

func compare(sides [2][]Observation, known Model, by measure) Difference {
	const asked = 100
	// The ceiling was measured on one side at most.
	known.Ceiling = 0
	var fits [2]*Fit
	var questions [2][]question
	for side, observations := range sides {
		fits[side] = NewFit(observations, known)
		if fits[side] == nil {
			return Difference{}
		}
		for _, o := range thin(observations, asked) {
			questions[side] = append(questions[side], by.ask(o, &fits[side].Model))
		}
	}
	all := slices.Concat(questions[0], questions[1])
	var speeds [2]float64
	var variance float64
	for side, fit := range fits {
		speeds[side] = math.Exp(logSpeed(&fit.Model, all))
		if by.missed != nil {
			mean, unsure := by.missed(sides[side], fit)
			speeds[side] /= math.Exp(mean)
			variance += unsure
		}
		resampled := sorted(fit.resampled, func(c *Costs) float64 { return logSpeed(fit.with(*c), all) })
		// The resampled fits keep the robust weights that the whole had, and so move less than fresh ones would.
		const refitted = 1.25
		variance += refitted * refitted * stat.Variance(resampled, nil)
		// No server is quite the model, so what that allows for the other side's load is itself in doubt.
		const doubt = 0.1
		allowance := logSpeed(&fit.Model, questions[1]) - logSpeed(&fit.Model, questions[0])
		variance += doubt * doubt * allowance * allowance
	}
	if math.IsNaN(variance) || math.IsInf(variance, 0) {
		return Difference{}
	}
	return newDifference(speeds[0], speeds[1], variance, min(fits[0].stretches, fits[1].stretches))
}
