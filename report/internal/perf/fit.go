package perf

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// MinObservations is the fewest requests of known pace that a model is fitted to.
const MinObservations = 30

// A Fit is a model, with how sure it is and how far it has seen.
type Fit struct {
	Model
	// Observations is how many of known pace it rests on.
	Observations int
	// Scatter is how far a typical one lies from it, as a share.
	Scatter float64
	// Seen is about the most of each that the model explains, and Usual the median.
	Seen, Usual Load
	// Inseparable are the terms whose time others could explain as well.
	Inseparable []Term

	// resampled are fits to stretches of the observations, drawn at random. rivals each lack an inseparable term.
	resampled, rivals []Costs
	stretches         int
	// busier is how the line bends among the busier half of the observations.
	busier bend
}

const (
	maxObservations = 1500
	// Neighbouring requests are alike, so whole stretches of them are resampled.
	maxStretches = 20
	resamples    = 60
)

func stretchesOf(observations int) int { return min(maxStretches, observations/3) }

// NewFit takes observations in order of time, and a model that has only its budget and ceiling.
// It returns nil if there are too few.
func NewFit(observations []Observation, known Model) *Fit {
	paced := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return !o.paced() })
	if len(paced) < MinObservations {
		return nil
	}
	f := &Fit{Model: known, Observations: len(paced)}
	observations = withoutLoneFirstTokens(representative(observations))
	f.Costs = Costs{PerStep: median(paced, func(o *Observation) float64 { return o.Seconds / o.Tokens })}
	// A loss that only tempers outliers finds the way from afar. One that ignores them then finishes.
	const tempered, ignored = 6, 6
	var stretches []equations
	var all equations
	for round := range tempered + ignored {
		weigh := huber
		if round >= tempered {
			weigh = cauchy
		}
		stretches = f.equationsOf(observations, weigh)
		all = equations{}
		for i := range stretches {
			all.merge(&stretches[i])
		}
		if costs := all.solve(noTerm); costs != (Costs{}) {
			f.Costs = costs
		}
	}
	f.setLoads(paced)
	f.findBend(observations)
	f.resample(stretches)
	f.findRivals(&all)
	f.preferRequests()
	return f
}

// representative thins the observations but keeps the busiest, which are few and say most about load.
func representative(all []Observation) []Observation {
	if len(all) <= maxObservations {
		return all
	}
	const busiest = maxObservations / 10
	busy := sorted(all, func(o *Observation) float64 { return o.Running })[len(all)-busiest]
	share := float64(maxObservations-busiest) / float64(len(all))
	kept := make([]Observation, 0, maxObservations+1)
	var owed float64
	for i := range all {
		owed += share
		if owed >= 1 || all[i].Running > busy {
			kept = append(kept, all[i])
		}
		owed -= math.Floor(owed)
	}
	return kept
}

// withoutLoneFirstTokens drops them where they are so few that one slow start would set the overhead.
func withoutLoneFirstTokens(all []Observation) []Observation {
	const fewest = 8
	count := 0
	for i := range all {
		if all[i].FirstToken > 0 {
			count++
		}
	}
	if count == 0 || count >= fewest {
		return all
	}
	all = slices.Clone(all)
	for i := range all {
		all[i].FirstToken = 0
	}
	return all
}

// setLoads leaves out what the model does not explain. Requests pile up while a server warms up or
// stumbles, which does not show how it runs with so many.
func (f *Fit) setLoads(paced []Observation) {
	explained := slices.DeleteFunc(slices.Clone(paced), func(o Observation) bool {
		return math.Abs(f.paceRow(&o).residual) > max(3*f.Scatter, 0.1)
	})
	if len(explained) < len(paced)/2 {
		explained = paced
	}
	at := func(of func(*Observation) float64) (usual, most float64) {
		values := sorted(explained, of)
		// A few requests prove little, as they may all have met one moment.
		few := min(max(len(values)/100, 3), 24)
		return values[len(values)/2], values[len(values)-few]
	}
	f.Usual.Running, f.Seen.Running = at(func(o *Observation) float64 { return o.Running })
	f.Usual.Context, f.Seen.Context = at(func(o *Observation) float64 { return o.Context })
	f.Usual.Reading, f.Seen.Reading = at(func(o *Observation) float64 { return o.Reading })
}

// findBend fits a line to the residuals of the busier half, which says more about a higher load than the
// whole does. A mixture of experts flattens out, and a card that runs short of compute steepens.
func (f *Fit) findBend(observations []Observation) {
	var running, excess, weights []float64
	for i := range observations {
		if o := &observations[i]; f.belowCeiling(o) && o.Running > f.Usual.Running {
			residual := f.paceRow(o).residual
			running = append(running, o.Running)
			excess = append(excess, residual*f.decode(o.Running, o.Context))
			weights = append(weights, math.Pow(cauchy(residual/f.Scatter), 2))
		}
	}
	if len(running) < 2*MinObservations {
		return
	}
	knee := stat.Mean(running, weights)
	intercept, slope := stat.LinearRegression(running, excess, weights, false)
	var spread, squares float64
	pulls := make([]float64, maxStretches)
	for i, x := range running {
		spread += weights[i] * (x - knee) * (x - knee)
		pulls[i*len(pulls)/len(running)] += weights[i] * (x - knee) * (excess[i] - intercept - slope*x)
	}
	for _, pull := range pulls {
		squares += pull * pull
	}
	// It counts only as far as it stands out from its own noise.
	sure := 1 - squares/(spread*spread*slope*slope)
	if most := f.perRequest(f.Usual) / 2; sure > 0 {
		f.busier = bend{knee: knee, seconds: min(max(sure*slope, -most), most)}
	}
}

// huber and cauchy weigh a residual that is given in units of the scatter.
func huber(z float64) float64  { return min(1, 1.345/math.Abs(z)) }
func cauchy(z float64) float64 { return 1 / (1 + z*z/(2.385*2.385)) }

// equationsOf gives those of each stretch of observations. Paces and first tokens each count by their own scatter.
func (f *Fit) equationsOf(observations []Observation, weigh func(float64) float64) []equations {
	// A first token is a few steps and much else, so even a steady one says little about a step.
	const leastPaceScatter, leastFirstTokenScatter = 0.003, 0.1
	f.stretches = stretchesOf(len(observations))
	stretches := make([]equations, f.stretches)
	buffer := make([]row, len(observations))
	add := func(usable func(*Observation) bool, rowOf func(*Observation) row, leastScatter float64) float64 {
		rows := buffer[:0]
		for i := range observations {
			if usable(&observations[i]) {
				rows = append(rows, rowOf(&observations[i]))
			}
		}
		const enough = 300
		typical := median(thin(rows, enough), func(r *row) float64 { return math.Abs(r.residual) })
		scatter := max(1.4826*typical, leastScatter)
		for i := range observations {
			if usable(&observations[i]) {
				weight := weigh(rows[0].residual/scatter) / (scatter * scatter)
				stretches[i*len(stretches)/len(observations)].add(&rows[0], &f.Costs, weight)
				rows = rows[1:]
			}
		}
		return scatter
	}
	f.Scatter = add(f.belowCeiling, f.paceRow, leastPaceScatter)
	add(func(o *Observation) bool { return o.FirstToken > 0 }, f.firstTokenRow, leastFirstTokenScatter)
	return stretches
}

// belowCeiling leaves out the paces that the ceiling explains, which would bend the line.
func (f *Fit) belowCeiling(o *Observation) bool {
	return o.paced() && (o.Running < 2 || 1.1*f.Ceiling*o.Running*o.Tokens < o.Seconds)
}

func (f *Fit) resample(stretches []equations) {
	random := rand.New(rand.NewPCG(uint64(f.Observations), 1))
	for range resamples {
		var drawn equations
		for range stretches {
			drawn.merge(&stretches[random.IntN(len(stretches))])
		}
		f.resampled = append(f.resampled, drawn.solve(noTerm))
	}
}

// findRivals tries the fit without each term. With prompts all of one size, or requests that never
// overlap, some fit as well as the best, and they may forecast quite differently.
func (f *Fit) findRivals(all *equations) {
	noise := max(2*f.Scatter/math.Sqrt(float64(f.stretches)), 0.002)
	for t := range terms {
		if f.Costs[t] == 0 {
			continue
		}
		rival := all.solve(t)
		if all.distance(&rival, &f.Costs) < noise*noise {
			f.rivals = append(f.rivals, rival)
			f.Inseparable = append(f.Inseparable, t)
		}
	}
}

// preferRequests takes the rival that charges nothing for context, where contexts are too short to cost much.
func (f *Fit) preferRequests() {
	const short = 300
	if i := slices.Index(f.Inseparable, PerContextToken); i >= 0 && f.Usual.Context < short*f.Usual.Running {
		f.Costs, f.rivals[i] = f.rivals[i], f.Costs
	}
}

func (m Model) with(costs Costs) *Model {
	m.Costs = costs
	return &m
}
