package summary

import (
	"math"

	"tacho/store/record"
)

// Cuts are how many finished generations were cut.
type Cuts struct {
	Answers, Cut int64
	ByCause      map[record.Cause]int64
	// BeforeAnswer were cut before any answer text. Abandoned are more, which never finished.
	BeforeAnswer, Abandoned int64
}

// Cuts counts them.
func (set Set) Cuts() Cuts {
	c := Cuts{ByCause: map[record.Cause]int64{
		record.ByRequestCap: 0, record.ByContext: 0, record.ByServerLimit: 0, record.ByUnknown: 0,
	}}
	for _, cell := range set {
		marks := cell.Kind.Marks
		add := func(count *int64, wanted record.Marks) {
			if marks.HasAll(wanted) {
				*count += cell.Requests
			}
		}
		add(&c.Answers, record.Finished)
		add(&c.Cut, record.Cut)
		add(&c.BeforeAnswer, record.Cut|record.Unanswered)
		add(&c.Abandoned, record.Abandoned)
		if marks.Has(record.Cut) {
			c.ByCause[causeOf(marks)] += cell.Requests
		}
	}
	return c
}

func causeOf(marks record.Marks) record.Cause {
	switch {
	case marks.Has(record.CutByCap):
		return record.ByRequestCap
	case marks.Has(record.CutByContext):
		return record.ByContext
	case marks.Has(record.CutByServer):
		return record.ByServerLimit
	}
	return record.ByUnknown
}

// Rate is the share of answers that were cut.
func (c *Cuts) Rate() Value { return Ratio(c.Cut, c.Answers) }

// Wilson returns the 95% score interval of a rate, which unlike the normal one
// holds for few samples and for rates near 0.
func Wilson(hits, n int64) (low, high Value) {
	if n == 0 {
		return low, high
	}
	const z = 1.959964
	total := float64(n)
	p := float64(hits) / total
	centre := p + z*z/(2*total)
	margin := z * math.Sqrt(p*(1-p)/total+z*z/(4*total*total))
	scale := 1 + z*z/total
	low = record.Some((centre - margin) / scale)
	if hits == 0 {
		low.V = 0
	}
	return low, record.Some(min((centre+margin)/scale, 1))
}
