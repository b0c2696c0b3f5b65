package perf

import (
	"math"
	"slices"
)

// A Shift is a moment from which a server decoded a tenth slower or faster, and kept doing so.
type Shift struct {
	// At is that of the first observation after it, and Last that of the one before.
	Last, At int64
	Difference
}

// FindShifts takes observations in order of time. It finds the clearest shift, and then any after that.
func FindShifts(observations []Observation, known Model) (shifts []Shift) {
	const most = 4
	paced := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return !o.paced() })
	for len(shifts) < most {
		at := likeliestShift(paced, known)
		if at == 0 {
			break
		}
		before, after := paced[:at], paced[at:]
		d := DecodeSpeeds(before, after, known)
		if !d.Slower() && !d.faster() || passed(d, before, after, known) {
			break
		}
		shifts = append(shifts, Shift{Last: paced[at-1].At, At: paced[at].At, Difference: d})
		paced = after
	}
	return shifts
}

// passed reports whether most of a difference has lately gone again.
func passed(d Difference, before, after []Observation, known Model) bool {
	latest := after[len(after)-max(len(after)/4, min(len(after), 2*MinObservations)):]
	lately := DecodeSpeeds(before, latest, known)
	return lately.Known && lately.Change()/d.Change() < 0.5
}

// likeliestShift returns where the residuals of one fit to all most surely step, or 0.
func likeliestShift(paced []Observation, known Model) (at int) {
	// A wild residual must not count for more than a slow request. And the fit takes in a part of
	// any step, so a small one is worth a closer look.
	const wild, small = 0.7, 0.03
	if len(paced) < 2*MinObservations {
		return 0
	}
	fit := NewFit(paced, known)
	count := len(paced)
	sums := make([]float64, count+1)
	for i := range paced {
		sums[i+1] = sums[i] + min(max(fit.paceRow(&paced[i]).residual, -wild), wild)
	}
	var surest float64
	for i := MinObservations; i <= count-MinObservations; i++ {
		step := math.Abs((sums[count]-sums[i])/float64(count-i) - sums[i]/float64(i))
		if sure := step * math.Sqrt(float64(i)*float64(count-i)); sure > surest && step >= small {
			at = i
			surest = sure
		}
	}
	return at
}
