package postgres

import (
	"sync"
	"time"
)

// aheadFor is how long what was read ahead waits to be asked for.
const aheadFor = time.Second

// A readAhead holds the answers to questions that are about to be asked one by one, each of which would
// take a round trip. It is no cache: an answer is given once, and only just after it was read.
type readAhead[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]V
	// round rises each time the answers are dropped.
	round int
}

func (a *readAhead[K, V]) take(key K) (answer V, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	answer, found = a.answers[key]
	delete(a.answers, key)
	return answer, found
}

// drop forgets the answers, and those that are still being read. It returns the round that begins.
func (a *readAhead[K, V]) drop() (round int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answers = nil
	a.round++
	return a.round
}

// keep takes over the answers that were read in a round.
func (a *readAhead[K, V]) keep(round int, answers map[K]V) {
	if len(answers) > 0 {
		a.set(round, answers)
		time.AfterFunc(aheadFor, func() { a.set(round, nil) })
	}
}

func (a *readAhead[K, V]) set(round int, answers map[K]V) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if round == a.round {
		a.answers = answers
	}
}
