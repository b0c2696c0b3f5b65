package rollup

import "tacho/internal/interval"

// Loadings count the times that a model was loaded.
type Loadings struct {
	All int64
	// Swaps followed a request to another model. Drops followed one to the same, minutes before at most.
	Swaps, Drops int64
}

// Merge adds other to l.
func (l *Loadings) Merge(other Loadings) {
	l.All += other.All
	l.Swaps += other.Swaps
	l.Drops += other.Drops
}

func loadingsOf(flights []*flight, span interval.Interval) (l Loadings) {
	for i, f := range flights {
		if f.ready == f.From || f.From < span.From {
			continue
		}
		switch {
		case i == 0:
		case flights[i-1].model != f.model:
			l.Swaps++
		case flights[i-1].ready > f.From:
			continue // both waited for one load
		default:
			l.Drops++
		}
		l.All++
	}
	return l
}
