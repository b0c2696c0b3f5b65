package proxy

import (
	"sync"
	"sync/atomic"
)

// A step is some of a follower's work.
type step struct {
	of   *follower
	work func(*follower)
}

func (s step) run() {
	defer s.of.m.p.problems.contain(recordingFailed)
	s.work(s.of)
}

// A stepQueue runs steps one at a time and in order, so that a turn is never compared before the
// one that it follows, however fast the server. Nobody waits for another's step.
type stepQueue struct {
	waiting atomic.Int64

	mu    sync.Mutex
	busy  bool
	steps []step
}

// do runs s later, or at once if it is quick and no other is ahead of it.
func (q *stepQueue) do(s step, quick bool) {
	q.mu.Lock()
	idle := !q.busy
	q.busy = true
	now := idle && quick
	if !now {
		q.steps = append(q.steps, s)
		q.waiting.Add(1)
	}
	q.mu.Unlock()
	if now {
		s.run()
	}
	if !idle {
		return
	}
	if steps := q.take(); steps != nil {
		go q.drain(steps)
	}
}

// take returns the waiting steps. If there are none, the queue becomes idle.
func (q *stepQueue) take() []step {
	q.mu.Lock()
	defer q.mu.Unlock()
	steps := q.steps
	q.steps = nil
	q.busy = steps != nil
	return steps
}

func (q *stepQueue) drain(steps []step) {
	for ; steps != nil; steps = q.take() {
		for _, s := range steps {
			s.run()
			q.waiting.Add(-1)
		}
	}
}
