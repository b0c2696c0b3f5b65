package prefix

import (
	"slices"
	"time"

	"tacho/store/record"
)

// A turn is what is remembered of a request, to recognise the one that follows it.
type turn struct {
	conversation string
	// number is 0 in a conversation whose start has been forgotten.
	number int64
	at     time.Duration
	broke  breakage
	// read is set once the server has read the prompt, and failed if it ended without that.
	read, failed bool
	// greeting is set for a first turn so short that many people could have sent it.
	greeting bool

	// head is the hash of the tools and the system prompt, and whole that of the prompt.
	head, instructions, whole uint64
	model                     uint64
	tools, system, history    []uint64
	// edges are those of the message after the last answer.
	edges [2]uint64
	// size is the prompt's length. carried is what a request that names its response starts with.
	size, carried int

	// keys are those under which it is filed; 0 is none.
	keys         [4]uint64
	queue        *queue
	older, newer *turn
}

// A breakage is where a turn differs from the one before. The zero value is nowhere.
type breakage struct {
	part record.PromptPart
	at   int
}

// turnBytes covers a turn, its conversation's name and its places in the index.
const turnBytes = 640

func (t *turn) bytes() int { return turnBytes + 9*(len(t.tools)+len(t.system)+len(t.history)) }

// A queue holds turns in the order of their arrival in it.
type queue struct {
	oldest, newest *turn
	bytes          int
}

func (q *queue) push(t *turn) {
	t.queue = q
	t.older = q.newest
	if q.newest == nil {
		q.oldest = t
	} else {
		q.newest.newer = t
	}
	q.newest = t
	q.bytes += t.bytes()
}

func (q *queue) remove(t *turn) {
	if t.older == nil {
		q.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		q.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.queue = nil
	t.older = nil
	t.newer = nil
	q.bytes -= t.bytes()
}

// maxAlike is the most turns that are filed under one key.
const maxAlike = 256

// turns holds turns up to a limit in bytes. The three kinds make room among their own, so that
// neither a flood of single requests nor one busy agent pushes out the live conversations.
type turns struct {
	limit int
	index map[uint64][]*turn

	first, latest, followed queue
}

func (s *turns) add(t *turn) {
	if t.number == 1 {
		s.first.push(t)
	} else {
		s.latest.push(t)
	}
	for _, key := range t.keys {
		s.file(t, key)
	}
	for s.followed.bytes > s.limit/4 {
		s.forget(s.followed.oldest)
	}
	for s.first.bytes+s.latest.bytes+s.followed.bytes > s.limit {
		switch {
		case s.followed.bytes > s.limit/8:
			s.forget(s.followed.oldest)
		case s.first.bytes > s.limit/4:
			s.forget(s.first.oldest)
		default:
			s.forget(s.latest.oldest)
		}
	}
}

func (s *turns) file(t *turn, key uint64) {
	if key == 0 {
		return
	}
	if alike := s.index[key]; len(alike) == maxAlike {
		if oldest := alike[0]; oldest.keys[byHistory] == key {
			s.forget(oldest)
		} else {
			s.unfile(oldest, key)
		}
	}
	s.index[key] = append(s.index[key], t)
}

func (s *turns) forget(t *turn) {
	if t.queue == nil {
		return
	}
	t.queue.remove(t)
	for _, key := range t.keys {
		s.unfile(t, key)
	}
}

func (s *turns) unfile(t *turn, key uint64) {
	alike := s.index[key]
	switch i := slices.Index(alike, t); {
	case i < 0:
	case len(alike) == 1:
		delete(s.index, key)
	case i == 0:
		alike[0] = nil
		s.index[key] = alike[1:]
	default:
		s.index[key] = slices.Delete(alike, i, i+1)
	}
}

// follow notes that t has a next turn. It is kept for the sake of branches.
func (s *turns) follow(t *turn) {
	if t.queue != nil {
		t.queue.remove(t)
		s.followed.push(t)
	}
}

func (s *turns) isFollowed(t *turn) bool { return t.queue == &s.followed }
