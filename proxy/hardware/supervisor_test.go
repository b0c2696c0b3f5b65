//go:build linux && cgo

package hardware

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

func TestRestartsBackOff(t *testing.T) {
	var s supervisor
	var seconds []float64
	for range 8 {
		seconds = append(seconds, s.waitAfter(errHung).Seconds())
	}
	if want := []float64{1, 2, 4, 8, 16, 32, 60, 60}; !slices.Equal(seconds, want) {
		t.Errorf("waits of %v s, want %v", seconds, want)
	}
	if wait := new(supervisor).waitAfter(errNoDriver); wait < 5*time.Minute {
		t.Errorf("without a driver it looks again after %v", wait)
	}
}

func TestNoChildJoinsOneThatCannotBeKilled(t *testing.T) {
	// No test can make a process unkillable, so this one only never reports its exit.
	stuck := &child{exited: make(chan struct{})}
	s := &supervisor{child: stuck, args: []string{"-test.run=^$"}}
	release := s.hold()
	defer release()
	stuck.ctx, stuck.dismiss = context.WithCancel(t.Context())
	stuck.dismiss()
	if _, err := s.read(t.Context()); !errors.Is(err, errUnkillable) || s.child != stuck {
		t.Fatalf("got %v, and replaced the child: %v", err, s.child != stuck)
	}

	close(stuck.exited)
	_, err := s.ask(t.Context())
	if s.child == stuck {
		t.Errorf("no new child once it was gone: %v", err)
	}
}
