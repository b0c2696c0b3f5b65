//go:build linux && cgo

package hardware

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// The wait before a new child doubles from firstRestart to slowestRestart,
	// until one has lasted for slowestRestart.
	firstRestart   = time.Second
	slowestRestart = time.Minute
	// searchEvery is how often a machine without a driver starts a child to look.
	searchEvery = 10 * time.Minute
)

var errUnkillable = errors.New("the NVIDIA driver is stuck in the kernel; see dmesg")

// NVMLInChild is like [NVML], but the library is loaded only in a child process,
// which is replaced when it crashes or hangs. The child is this program, run with
// args, for which it must call [ServeNVML]. It lives while a [Watcher] uses it.
func NVMLInChild(args ...string) Source { return &supervisor{args: args} }

// A supervisor keeps at most one child.
type supervisor struct {
	args []string

	mu      sync.Mutex // never held while waiting
	holders int
	held    context.Context // ends with the last holder, and kills the child
	letGo   context.CancelFunc

	turn    sync.Mutex // held for a whole reading
	child   *child     // the latest, alive or not
	fault   error      // the answer to every read until retryAt
	retryAt time.Time
	backoff time.Duration
}

func (s *supervisor) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders == 0 {
		s.held, s.letGo = context.WithCancel(context.Background())
	}
	s.holders++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holders--
		if s.holders == 0 {
			s.letGo()
		}
	}
}

func (s *supervisor) read(context.Context) ([]reading, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	// Watchers that waited for their turn behind a hang get this too, and so
	// leave the same gap.
	if time.Now().Before(s.retryAt) {
		return nil, s.fault
	}
	s.mu.Lock()
	held := s.held
	s.mu.Unlock()
	gpus, err := s.ask(held)
	if err != nil && held.Err() == nil {
		s.fault = err
		s.retryAt = time.Now().Add(s.waitAfter(err))
	}
	return gpus, err
}

func (s *supervisor) ask(held context.Context) ([]reading, error) {
	if s.child == nil || s.child.dismissed() {
		// Another would only get stuck beside it.
		if s.child != nil && !s.child.awaitExit() {
			return nil, errUnkillable
		}
		started, err := startChild(held, s.args)
		if err != nil {
			return nil, err
		}
		s.child = started
	}
	gpus, err := s.child.ask()
	if err != nil {
		// Whatever went wrong, a new one starts clean, with the library now on disk.
		s.child.dismiss()
		return nil, err
	}
	if time.Since(s.child.started) >= slowestRestart {
		s.backoff = 0
	}
	return gpus, nil
}

func (s *supervisor) waitAfter(err error) time.Duration {
	if errors.Is(err, errNoDriver) {
		return searchEvery
	}
	s.backoff = min(max(2*s.backoff, firstRestart), slowestRestart)
	return s.backoff
}
