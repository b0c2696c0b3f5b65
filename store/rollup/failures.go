package rollup

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// Failures are those of one caller, or of all, among the production requests that began in a load.
type Failures struct {
	// Caller is nil for all.
	Caller *record.Caller
	// The interval holds their arrivals, and Until is when the last of them ended.
	interval.Interval
	Until            int64
	Failed, Requests int64
}

func (f *Failures) add(e *entry) {
	f.Requests++
	if e.kind.Error == "" {
		return
	}
	if f.Failed == 0 {
		f.From = e.client.From
	}
	f.Failed++
	f.To = e.client.From + 1
	f.Until = max(f.Until, e.client.To)
}

// stray reports whether they are too few among the requests to mark a bad time.
func (f *Failures) stray() bool { return 20*f.Failed < f.Requests || f.Failed == 0 }

// attempts count one slot's requests.
type attempts struct {
	arrivals int64
	all      Failures
	callers  table[record.Caller, Failures]
}

func (a *attempts) add(e *entry) {
	a.arrivals++
	if e.kind.Marks.Has(record.Test) {
		return
	}
	a.all.add(e)
	if len(a.callers.rows) < MaxKinds {
		a.callers.get(e.kind.Caller, func() *Failures { return &Failures{Caller: new(e.kind.Caller)} }).add(e)
	}
}

// failures returns the worst few. Where more callers fail, the sum over all shows it.
func (a *attempts) failures() (worst []Failures) {
	const kept = 8
	for _, f := range append([]*Failures{&a.all}, a.callers.rows...) {
		if !f.stray() {
			worst = append(worst, *f)
		}
	}
	slices.SortStableFunc(worst, func(a, b Failures) int { return cmp.Compare(b.Failed, a.Failed) })
	return worst[:min(len(worst), kept)]
}
