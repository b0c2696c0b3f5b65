package perf

import (
	"math"
	"slices"
)

// Slower reports whether the speed after is lower by a tenth, and surely by half of that.
func (d Difference) Slower() bool { return d.Known && d.Change() <= -0.1 && d.High <= 0.95 }

// A Shift is a moment from which a server decoded at another speed, and still does.
type Shift struct {
	// At is that of the first observation after it, and Last that of the one before.
	Last, At int64
	Difference
}

// FindShift takes observations in order of time. It looks for a fall in speed or, if rises is set, a rise.
func FindShift(observations []Observation, known Model, rises bool) (Shift, bool) {
	paced := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return !o.paced() })
	fit := NewFit(paced, known)
	if fit == nil {
		return Shift{}, false
	}
	// Sums of residuals show where they step, and a wild one must not count for more than a slow one.
	const wild = 0.7
	sums := make([]float64, len(paced)+1)
	for i := range paced {
		sums[i+1] = sums[i] + min(max(fit.paceRow(&paced[i]).residual, -wild), wild)
	}
	at, step := sharpestStep(sums, rises)
	// The fit has taken in a part of any step, so a small one is worth a closer look.
	if step < 0.03 {
		return Shift{}, false
	}
	before, after := paced[:at], paced[at:]
	latest := after[len(after)-max(len(after)/4, min(len(after), 2*MinObservations)):]
	differs := func(after []Observation) (Difference, bool) {
		d := DecodeSpeeds(before, after, known)
		if rises {
			return d, d.Known && d.Low >= 1.1
		}
		return d, d.Slower()
	}
	d, found := differs(after)
	if !found {
		return Shift{}, false
	}
	if lately, still := differs(latest); lately.Known && !still && math.Abs(lately.Change()) < math.Abs(d.Change())/2 {
		return Shift{}, false
	}
	return Shift{Last: paced[at-1].At, At: paced[at].At, Difference: d}, true
}

// sharpestStep takes running sums, and returns where their terms' mean most surely goes up, or else down, and by how much.
func sharpestStep(sums []float64, down bool) (at int, step float64) {
	count := len(sums) - 1
	var surest float64
	for i := MinObservations; i <= count-MinObservations; i++ {
		rise := (sums[count]-sums[i])/float64(count-i) - sums[i]/float64(i)
		if down {
			rise = -rise
		}
		if sure := rise * math.Sqrt(float64(i)*float64(count-i)); sure > surest {
			at = i
			step = rise
			surest = sure
		}
	}
	return at, step
}
