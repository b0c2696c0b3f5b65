package simulation

import (
	"container/heap"
	"math"
	"time"
)

const never = time.Duration(math.MaxInt64)

// An agenda holds what is due at a known time. Of two at one time, the first added goes first.
type agenda struct {
	events events
	added  int
}

type event struct {
	at    time.Duration
	order int
	run   func()
}

func (a *agenda) add(at time.Duration, run func()) {
	a.added++
	heap.Push(&a.events, &event{at: at, order: a.added, run: run})
}

func (a *agenda) next() time.Duration {
	if len(a.events) == 0 {
		return never
	}
	return a.events[0].at
}

func (a *agenda) runDue(now time.Duration) {
	for a.next() <= now {
		due := a.events[0]
		heap.Pop(&a.events)
		due.run()
	}
}

// events is a [heap.Interface].
type events []*event

func (q *events) Len() int { return len(*q) }

func (q *events) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (q *events) Swap(i, j int) { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }

func (q *events) Push(x any) {
	e, _ := x.(*event)
	*q = append(*q, e)
}

func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
