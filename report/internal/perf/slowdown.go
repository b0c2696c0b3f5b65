package perf

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// A Shift is a moment at which a server began to decode a tenth slower or faster.
type Shift struct {
	// At is that of the first observation after it, and Last that of the one before.
	Last, At int64
	// Difference is between the speeds that it divides.
	Difference
	// Lasting is between the speed before it and the latest, which later shifts may have changed.
	Lasting Difference
}

// A cut is a place among the observations where the speed may have shifted.
type cut struct {
	at int
	// score is the step in the residuals there, in standard errors.
	score float64
	// across is nil until the observations on its two sides are compared.
	across *Difference
}

// FindShifts takes observations in order of time, in microseconds, and returns the shifts in that order.
// Residuals only suggest where to look: each shift is then shown like for like.
func FindShifts(observations []Observation, known Model) (shifts []Shift) {
	paced := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return !o.paced() })
	if len(paced) < 2*MinObservations {
		return nil
	}
	p := partition{paced: paced, known: known}
	p.suggestCuts()
	p.dropFalseCuts()
	for i := range p.cuts {
		p.settle(i)
	}
	latest := len(p.cuts)
	for i, cut := range p.cuts {
		shift := Shift{Last: paced[cut.at-1].At, At: paced[cut.at].At, Difference: *cut.across, Lasting: *cut.across}
		if i+1 < latest {
			shift.Lasting = DecodeSpeeds(p.part(i), p.part(latest), known)
		}
		shifts = append(shifts, shift)
	}
	return shifts
}

// A partition is observations of known pace, divided into parts by cuts that are in order.
type partition struct {
	paced []Observation
	known Model
	cuts  []cut
}

// bounds are those of the part that ends at cut i, or of the last part.
func (p *partition) bounds(i int) (from, to int) {
	to = len(p.paced)
	if i > 0 {
		from = p.cuts[i-1].at
	}
	if i < len(p.cuts) {
		to = p.cuts[i].at
	}
	return from, to
}

func (p *partition) part(i int) []Observation {
	from, to := p.bounds(i)
	return p.paced[from:to]
}

func byScore(a, b cut) int { return cmp.Compare(a.score, b.score) }

// suggestCuts divides the residuals of one fit to all, time and again, where they most surely step.
func (p *partition) suggestCuts() {
	const most, sure = 6, 4
	fit := NewFit(p.paced, p.known)
	// A wild residual must not count for more than a slow request.
	wild := min(max(3*fit.Scatter, 0.2), 0.7)
	residuals := make([]float64, len(p.paced))
	for i := range p.paced {
		residuals[i] = min(max(fit.paceRow(&p.paced[i]).residual, -wild), wild)
	}
	for len(p.cuts) < most {
		steps := make([]cut, len(p.cuts)+1)
		for i := range steps {
			from, to := p.bounds(i)
			steps[i] = surestStep(residuals[from:to])
			steps[i].at += from
		}
		best := slices.MaxFunc(steps, byScore)
		if best.score < sure {
			return
		}
		p.cuts = slices.Insert(p.cuts, slices.Index(steps, best), best)
	}
}

// surestStep has a score of 0 if there is none.
func surestStep(residuals []float64) (surest cut) {
	// The fit takes in a part of any step, so a small one is worth a closer look.
	const small = 0.03
	count := len(residuals)
	mean, deviation := stat.MeanStdDev(residuals, nil)
	var sum float64
	for i := 1; i <= count-MinObservations; i++ {
		sum += residuals[i-1] - mean
		balance := float64(i) * float64(count-i) / float64(count)
		step := math.Abs(sum) / balance
		score := step * math.Sqrt(balance) / deviation
		if i >= MinObservations && step >= small && score > surest.score {
			surest = cut{at: i, score: score}
		}
	}
	return surest
}

// dropFalseCuts takes the least sure first, as a true cut may fail only for the few observations that those leave it.
func (p *partition) dropFalseCuts() {
	for {
		order := slices.SortedFunc(slices.Values(p.cuts), byScore)
		weakest := slices.IndexFunc(order, func(one cut) bool { return !p.holds(p.indexOf(one)) })
		if weakest < 0 {
			return
		}
		i := p.indexOf(order[weakest])
		for near := max(i-1, 0); near <= min(i+1, len(p.cuts)-1); near++ {
			p.cuts[near].across = nil
		}
		p.cuts = slices.Delete(p.cuts, i, i+1)
	}
}

func (p *partition) indexOf(one cut) int {
	return slices.IndexFunc(p.cuts, func(other cut) bool { return other.at == one.at })
}

func (p *partition) holds(i int) bool {
	if !lasts(p.part(i)) || !lasts(p.part(i+1)) {
		return false
	}
	if p.cuts[i].across == nil {
		across := DecodeSpeeds(p.part(i), p.part(i+1), p.known)
		p.cuts[i].across = &across
	}
	return p.cuts[i].across.Slower() || p.cuts[i].across.faster()
}

// lasts tells a speed from a wobble, which on a busy server may take in any number of requests.
func lasts(part []Observation) bool {
	const shortest = 3 * time.Minute
	return part[len(part)-1].At-part[0].At >= shortest.Microseconds()
}

// settle moves a cut to where each side's own fit takes over, which is sharper than one fit's residuals.
func (p *partition) settle(i int) {
	before := NewFit(p.part(i), p.known)
	after := NewFit(p.part(i+1), p.known)
	from, _ := p.bounds(i)
	_, to := p.bounds(i + 1)
	// No observation counts for more than one that fits its side exactly.
	most := math.Abs(math.Log(p.cuts[i].across.After / p.cuts[i].across.Before))
	var loss float64
	least := math.Inf(1)
	for at := from + MinObservations; at <= to-MinObservations; at++ {
		if loss < least {
			least = loss
			p.cuts[i].at = at
		}
		o := &p.paced[at]
		misfit := math.Abs(before.paceRow(o).residual) - math.Abs(after.paceRow(o).residual)
		loss += min(max(misfit, -most), most)
	}
}
