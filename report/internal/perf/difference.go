package perf

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Difference is a figure on two sides.
type Difference struct {
	Before, After float64
	// Low and High are the 95% interval of After ÷ Before.
	Low, High float64
	// Known is false where the sides cannot be compared.
	Known bool

	// margin is half the width of the interval of After − Before.
	margin float64
}

// newDifference takes the variance of log(after ÷ before), and the fewest independent stretches that it rests on.
func newDifference(before, after, variance float64, stretches int) Difference {
	// Two stretches of one unchanged server differ by this much for reasons that neither shows.
	const drift = 0.005
	factor := math.Exp(reach(stretches) * math.Sqrt(variance+drift*drift))
	return Difference{
		Before: before,
		After:  after,
		Low:    after / before / factor,
		High:   after / before * factor,
		Known:  true,
		margin: after * (factor - 1),
	}
}

// reach is how many standard errors make a 95% interval.
func reach(stretches int) float64 {
	// Stretches are a little alike too, where they meet, so their scatter understates the error.
	const understated = 1.15
	return understated * distuv.StudentsT{Sigma: 1, Nu: float64(max(stretches-1, 1))}.Quantile(0.975)
}

// Change is After ÷ Before − 1.
func (d Difference) Change() float64 { return d.After/d.Before - 1 }

// A Trend is what a difference shows.
type Trend int

// The trends.
const (
	Unclear Trend = iota
	Same
	Rose
	Fell
)

// Trend takes the largest difference that is of no account, whatever share it is. A rise or a fall must be
// sure, and of 5% at least. The same is surely within 10%.
func (d Difference) Trend(negligible float64) Trend {
	apart := d.After - d.Before
	matters := math.Abs(apart) > max(negligible, 0.05*d.Before)
	switch {
	case !d.Known:
		return Unclear
	case matters && (d.Low > 1 || d.Before == 0 && apart > d.margin):
		return Rose
	case matters && (d.High < 1 || d.After == 0 && -apart > d.margin):
		return Fell
	case d.Low >= 0.9 && d.High <= 1.1, math.Abs(apart)+d.margin <= 2*negligible, d.Before == 0 && d.After == 0:
		return Same
	}
	return Unclear
}

// Slower reports whether a speed fell by a tenth, as nearly as can be told, and surely by half of that.
func (d Difference) Slower() bool {
	return d.Known && d.Change() <= -0.08 && d.Low <= 0.9 && d.High <= 0.95
}

// faster is Slower with the sides exchanged.
func (d Difference) faster() bool {
	return Difference{Before: d.After, After: d.Before, Low: 1 / d.High, High: 1 / d.Low, Known: d.Known}.Slower()
}
