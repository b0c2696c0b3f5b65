package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tacho/internal/simulation"
)

// Slowdown makes decoding 10% to 50% slower for good, from late in the first week or some time in the second.
func Slowdown() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		s.Moment = d.moment(JudgedFrom-2*day, Fortnight)
		factor := d.between(0.5, 0.9)
		s.server().SpeedChanges = []simulation.SpeedChange{{At: s.Moment, Factor: factor}}
		s.Form = fmt.Sprintf("%.2f of the speed from %v", factor, s.Moment)
		s.run()
		return s.truth().healthy() && s.answered(0, s.Moment) >= telling && s.answered(s.Moment, Fortnight) >= telling
	}}
}

// SlowReplica adds a second server, which is like the first but decodes 10% to 50% slower.
func SlowReplica() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		replica := *s.server()
		replica.Upstream = "replica"
		replica.SpeedChanges = []simulation.SpeedChange{{Factor: d.between(0.5, 0.9)}}
		s.Servers = append(s.Servers, &replica)
		s.Culprits = []string{replica.Upstream}
		s.Form = fmt.Sprintf("%.2f of the speed", replica.SpeedChanges[0].Factor)
		s.run()
		return s.truth().healthy() && s.answered(JudgedFrom, Fortnight) >= telling
	}}
}

// PassedSlowdown is no fault any more: decoding was up to 50% slower for hours or days, and then recovered.
func PassedSlowdown() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		s.Moment = d.moment(JudgedFrom, Fortnight)
		from := s.Moment - d.duration(2*time.Hour, 6*day)
		factor := d.between(0.5, 0.9)
		s.server().SpeedChanges = []simulation.SpeedChange{{At: from, Factor: factor}, {At: s.Moment, Factor: 1}}
		s.Form = fmt.Sprintf("%.2f of the speed from %v to %v", factor, from, s.Moment)
		s.run()
		return s.truth().healthy() && s.answered(s.Moment, Fortnight) >= telling
	}}
}

// SpeedUp is no fault: decoding gets up to three times as fast.
func SpeedUp() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		s.Moment = d.moment(JudgedFrom-2*day, Fortnight)
		factor := d.between(1.1, 3)
		s.server().SpeedChanges = []simulation.SpeedChange{{At: s.Moment, Factor: factor}}
		s.Form = fmt.Sprintf("%.2f of the speed from %v", factor, s.Moment)
		s.run()
		return s.truth().healthy()
	}}
}

// telling is how many answers it takes to show a speed.
const telling = 100

// answered counts the whole answers of more than a few tokens that were asked for in a stretch.
func (s *Scenario) answered(from, to time.Duration) (n int) {
	for _, r := range s.Runs[0].Replies {
		if r.Arrived >= from && r.Arrived < to && !r.Failed() && r.Tokens >= 10 {
			n++
		}
	}
	return n
}

// A Turn is how the traffic on an unchanged server differs after a moment.
type Turn string

// The turns.
const (
	NoTurn       Turn = "the same traffic"
	MoreLoad     Turn = "more load"
	OtherPrompts Turn = "other prompts"
	OtherClients Turn = "other clients"
)

// Unchanged returns a fortnight on a server that keeps its speed, while the traffic takes a turn
// in the second week. People may suffer from that.
func Unchanged(seed uint64, turn Turn) *Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	s := healthy(d, drawServer(d), nil)
	s.Moment = d.moment(JudgedFrom+day, JudgedFrom+4*day)
	s.Form = fmt.Sprintf("%s from %v", turn, s.Moment)
	if turn == NoTurn {
		return s
	}
	later := s.turnedClients(d, turn)
	for _, c := range later {
		c.Schedule.During.From = s.Moment
	}
	for _, c := range s.Clients {
		c.Schedule.During.To = s.Moment
	}
	s.Clients = slices.Concat(s.Clients, later)
	s.run()
	return s
}

func (s *Scenario) turnedClients(d dice, turn Turn) (later []*simulation.Client) {
	if turn == OtherClients {
		return drawClients(d, s.server())
	}
	factor := d.between(1.5, 4)
	if turn == OtherPrompts && d.chance(0.5) {
		factor = 1 / factor
	}
	for _, c := range s.Clients {
		turned := *c
		if turn == MoreLoad {
			turned.Schedule.PerHour *= factor
		} else {
			turned.Prompt.Median = int64(float64(c.Prompt.Median) * factor)
		}
		later = append(later, &turned)
	}
	return later
}
