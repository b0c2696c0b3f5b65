package scenario

import (
	"testing"
	"time"

	"tacho/internal/simulation"
)

// decodeSpeed is the tok/s of the replies that arrived in a stretch.
func decodeSpeed(run *simulation.Run, from, to time.Duration) float64 {
	var tokens int64
	var decoding time.Duration
	for _, r := range run.Replies {
		if from <= r.Arrived && r.Arrived < to && r.Tokens > 1 {
			tokens += r.Tokens - 1
			decoding += r.LastToken - r.FirstToken
		}
	}
	return float64(tokens) / decoding.Seconds()
}

func TestSlowServersAreSlower(t *testing.T) {
	s := Slowdown().Plant(1)
	change := s.server().SpeedChanges[0]
	got := decodeSpeed(s.Runs[0], change.At, Fortnight) / decodeSpeed(s.Runs[0], 0, change.At)
	if got > change.Factor*1.1 || got < change.Factor*0.8 {
		t.Errorf("%s, but it went to %.2f", s.Form, got)
	}

	s = SlowReplica().Plant(2)
	factor := s.Servers[1].SpeedChanges[0].Factor
	got = decodeSpeed(s.Runs[1], 0, Fortnight) / decodeSpeed(s.Runs[0], 0, Fortnight)
	if got > factor*1.1 || got < factor*0.8 {
		t.Errorf("the replica should have %s, but has %.2f", s.Form, got)
	}
}
