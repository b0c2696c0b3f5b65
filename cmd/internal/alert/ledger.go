package alert

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A ledger holds the state in memory, and a copy in a file where that can be had. Through the
// file the state outlives a restart, and the two processes of a handover share it.
type ledger struct {
	file *stateFile
	// published is a copy, for readers that must not wait for the disk.
	published atomic.Pointer[state]

	mu    sync.Mutex
	state state
	// standingBy is set while a successor has the say.
	standingBy bool
}

// newLedger starts from a predecessor's state, if there is one.
func newLedger(path string, inherited []byte) *ledger {
	l := &ledger{file: newStateFile(path)}
	l.state, _ = decode(inherited)
	l.publish()
	return l
}

// current returns the state as of the last change. The caller must not change it.
func (l *ledger) current() state { return *l.published.Load() }

func (l *ledger) publish() {
	l.published.Store(&state{Alerts: slices.Clone(l.state.Alerts), Outbox: slices.Clone(l.state.Outbox)})
}

// decide applies a change that only the process in charge may make. It does nothing in any other.
func (l *ledger) decide(change func(*state)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.standingBy {
		l.apply(change)
	}
}

// note applies a change that any process may make. It may call it for each of two copies.
func (l *ledger) note(change func(*state)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.standingBy {
		l.apply(change)
		return
	}
	defer l.publish()
	change(&l.state)
	// The copy in memory is out of date by now, and must never replace the successor's.
	l.file.edit(func(content []byte) []byte {
		stored, ok := decode(content)
		if !ok {
			return content
		}
		if stored.changedBy(change) {
			stored.Revision++
		}
		return stored.encode()
	})
}

func (l *ledger) apply(change func(*state)) {
	defer l.publish()
	l.file.edit(func(content []byte) []byte {
		if stored, ok := decode(content); ok && stored.Revision > l.state.Revision {
			l.state = stored
		}
		if l.state.changedBy(change) {
			// With the time in it, a file that was left behind long ago never counts as the later.
			l.state.Revision = max(l.state.Revision+1, time.Now().UnixMilli())
		}
		return l.state.encode()
	})
}

// standBy returns the state, for a successor.
func (l *ledger) standBy() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standingBy = true
	return l.state.encode()
}

func (l *ledger) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standingBy = false
}

func (l *ledger) inCharge() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.standingBy
}

// changedBy applies the change, and reports whether it made a difference.
func (s *state) changedBy(change func(*state)) bool {
	before := s.encode()
	change(s)
	return !bytes.Equal(before, s.encode())
}

func (s *state) encode() []byte {
	content, _ := json.Marshal(s) // it fails only for a year past 9999
	return content
}

// decode takes a damaged state for none, which at worst repeats an alert.
func decode(content []byte) (s state, ok bool) {
	if json.Unmarshal(content, &s) != nil {
		return state{}, false
	}
	return s, true
}
