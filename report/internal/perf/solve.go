package perf

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// equations are the normal equations of a weighted least-squares problem in the costs.
type equations struct {
	left   [terms]Costs
	right  Costs
	weight float64
}

// add takes a row that was worked out at those costs.
func (e *equations) add(r *row, at *Costs, weight float64) {
	target := r.residual
	for t, slope := range r.slopes {
		target += slope * at[t]
	}
	for i, slope := range r.slopes {
		for j := range terms {
			e.left[i][j] += weight * slope * r.slopes[j]
		}
		e.right[i] += weight * slope * target
	}
	e.weight += weight
}

func (e *equations) merge(other *equations) {
	for i := range terms {
		for j := range terms {
			e.left[i][j] += other.left[i][j]
		}
		e.right[i] += other.right[i]
	}
	e.weight += other.weight
}

// distance is how far apart two sets of costs put the rows: a mean square, in the weights' unit.
func (e *equations) distance(a, b *Costs) (squares float64) {
	for i := range terms {
		for j := range terms {
			squares += (a[i] - b[i]) * e.left[i][j] * (a[j] - b[j])
		}
	}
	return squares / e.weight
}

// noTerm is for a solution that may use them all.
const noTerm Term = -1

// solve finds the best costs that are not negative, with one held at zero. It lets go of negative
// ones and takes back any that would help, until there are neither.
func (e *equations) solve(without Term) (costs Costs) {
	var free [terms]bool
	usable := func(t Term) bool { return t != without && e.left[t][t] > 0 }
	for t := range terms {
		free[t] = usable(t)
	}
	for range 4 * terms {
		costs = e.solveFor(free)
		if worst := e.extreme(func(t Term) float64 { return -costs[t] * math.Sqrt(e.left[t][t]) }); worst != noTerm {
			free[worst] = false
			continue
		}
		best := e.extreme(func(t Term) float64 {
			if free[t] || !usable(t) {
				return 0
			}
			return e.pull(t, &costs) / math.Sqrt(e.left[t][t])
		})
		if best == noTerm {
			break
		}
		free[best] = true
	}
	for t := range costs {
		costs[t] = max(costs[t], 0)
	}
	return costs
}

// extreme returns the term with the highest score, if that is more than rounding.
func (e *equations) extreme(score func(Term) float64) Term {
	found := noTerm
	highest := 1e-9 * math.Sqrt(e.weight)
	for t := range terms {
		if s := score(t); s > highest {
			found = t
			highest = s
		}
	}
	return found
}

// pull is how much the squares would fall as a cost rose.
func (e *equations) pull(t Term, costs *Costs) float64 {
	pull := e.right[t]
	for j := range terms {
		pull -= e.left[t][j] * costs[j]
	}
	return pull
}

// ridge settles what the rows leave open. Where they cannot tell whether a prompt holds up the batch, it does.
func ridge(t Term) float64 {
	if t == PerPreparedToken {
		return 1e-3
	}
	return 1e-9
}

func (e *equations) solveFor(free [terms]bool) (costs Costs) {
	// The costs differ by many powers of ten, so each is scaled to its column.
	var scale Costs
	for t := range terms {
		if free[t] {
			scale[t] = 1 / math.Sqrt(e.left[t][t])
		}
	}
	left := mat.NewSymDense(int(terms), nil)
	right := mat.NewVecDense(int(terms), nil)
	for i := range terms {
		for j := range i {
			left.SetSym(int(i), int(j), e.left[i][j]*scale[i]*scale[j])
		}
		left.SetSym(int(i), int(i), 1+ridge(i))
		right.SetVec(int(i), e.right[i]*scale[i])
	}
	var factors mat.Cholesky
	var solution mat.VecDense
	if !factors.Factorize(left) || factors.SolveVecTo(&solution, right) != nil {
		return costs
	}
	for t := range terms {
		costs[t] = solution.AtVec(int(t)) * scale[t]
	}
	return costs
}
