package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// A Fault is one way for a fortnight to go wrong.
type Fault struct {
	// suits, if set, reports whether the server can have the fault.
	suits func(*simulation.Server) bool
	// adapt, if set, makes a scenario fit for the fault while it is still healthy.
	adapt func(dice, *Scenario)
	// plant adds the fault, runs the scenario, and reports whether people really suffered from it.
	plant func(dice, *Scenario) bool
}

// Plant returns a fortnight that would be healthy but for the fault.
func (f Fault) Plant(seed uint64) *Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	for {
		server := drawServer(d)
		if f.suits != nil && !f.suits(server) {
			continue
		}
		s := healthy(d, server, f.adapt)
		if f.plant(d, s) {
			return s
		}
	}
}

// busyMoment is the arrival of one of the second week's requests, not too near its end.
func (s *Scenario) busyMoment(d dice, of func(*simulation.Client) bool) (at time.Duration, ok bool) {
	var moments []time.Duration
	for _, r := range s.Runs[0].Replies {
		if r.Arrived >= JudgedFrom && r.Arrived < Fortnight-6*time.Hour && of(r.Client) {
			moments = append(moments, r.Arrived)
		}
	}
	if len(moments) == 0 {
		return 0, false
	}
	return oneOf(d, moments...), true
}

// unscheduled reports whether the client's requests come when somebody wants something.
func unscheduled(c *simulation.Client) bool { return c.Schedule.Every == 0 }

// Evidence is the best sign of a queue that gets recorded.
type Evidence int

// The kinds of evidence, best first.
const (
	BySamples Evidence = iota
	ByBatchLimit
	ByFirstTokens
)

// Flood has a batch fill the server, daily or once, so that others wait.
func Flood(evidence Evidence) Fault {
	suits := func(s *simulation.Server) bool { return evidence != BySamples || s.Runtime != record.Ollama }
	adapt := func(_ dice, s *Scenario) {
		server := s.server()
		server.Shows.Samples = evidence == BySamples
		if evidence != BySamples {
			server.Shows.BatchLimit = evidence == ByBatchLimit
		}
	}
	plant := func(d dice, s *Scenario) bool {
		at, ok := s.busyMoment(d, unscheduled)
		if !ok {
			return false
		}
		batch := s.drawBatch(d, at)
		s.Clients = append(s.Clients, batch)
		s.Culprits = []string{batch.Name}
		s.run()
		t := s.truth()
		evident := func(c *tally) bool {
			return c.queued >= 10 && c.share(c.queued) >= 0.1 && (evidence != ByFirstTokens || c.client.Stream)
		}
		bystander := func(c *tally) bool { return c.client != batch && c.queued >= 3 }
		return t.anyone(evident) && t.anyone(bystander) && !t.anyone((*tally).failing) && !t.anyone((*tally).cold)
	}
	return Fault{suits: suits, adapt: adapt, plant: plant}
}

// drawBatch returns a client that keeps the server full from at, for up to an hour.
func (s *Scenario) drawBatch(d dice, at time.Duration) *simulation.Client {
	server := s.server()
	c := withRoom(d, &simulation.Client{
		Name:   "evals",
		Stream: d.chance(0.5),
		Prompt: d.length(300, 4000, server.Window/2),
		Say:    d.length(400, 2000, server.Window/8),
	})
	running := int64(server.Slots)
	held := c.Prompt.Median + c.Say.Median
	if server.KVTokens > 0 {
		running = min(running, server.KVTokens/held)
	}
	decoding := server.StepTime(int(running), running*held).Seconds() * float64(c.Say.Median) / float64(running)
	each := decoding + float64(c.Prompt.Median)/server.PrefillSpeed
	count := int(d.duration(5*time.Minute, time.Hour).Seconds() / each)
	count = max(min(count, 1200), 3*server.Slots, 12)

	c.Schedule = simulation.Schedule{During: simulation.Stretch{From: at, To: at + 1}, Every: day, Burst: count}
	if d.chance(0.7) {
		c.Schedule.During = simulation.Stretch{From: JudgedFrom - day + at%day, To: Fortnight - 6*time.Hour}
	}
	if d.chance(0.5) {
		workers := min(server.Slots*int(d.count(2, 6))+2, count)
		c.Schedule.Burst = workers
		c.Turns = count / workers
		c.Pause = simulation.Length{Median: 5}
	}
	s.Form = fmt.Sprintf("%d requests, %d at once, from %v, stream %t",
		count, c.Schedule.Burst, c.Schedule.During.From, c.Stream)
	return c
}

// Failures has many requests fail for so long: those of one client, or of all if the cause is the server's.
func Failures(kind record.ErrorKind, lasting time.Duration) Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		victim := oneOf(d, s.Clients...)
		at, ok := s.busyMoment(d, func(c *simulation.Client) bool { return c == victim })
		if !ok {
			return false
		}
		from := max(at-lasting/2, JudgedFrom)
		failure := simulation.Failure{
			During: simulation.Stretch{From: from, To: from + lasting},
			Share:  d.between(0.25, 1),
			Kind:   kind,
		}
		everyone := (kind == record.OutOfMemory || kind == record.Unreachable) && d.chance(0.7)
		for _, c := range s.Clients {
			if everyone || c == victim {
				c.Failures = append(c.Failures, failure)
			}
		}
		s.Form = fmt.Sprintf("%.0f%% %s from %v, everyone %t", 100*failure.Share, kind, from, everyone)
		s.run()
		t := s.truth()
		s.Culprits = t.names((*tally).failing)
		return s.mostFailures(failure.During) >= 10 && len(s.Culprits) > 0 && !t.anyone((*tally).waited)
	}}
}

// mostFailures is the most requests of one client that failed during a stretch.
func (s *Scenario) mostFailures(during simulation.Stretch) (most int) {
	failed := map[*simulation.Client]int{}
	for _, r := range s.Runs[0].Replies {
		if r.Failed() && during.Contains(r.Arrived) {
			failed[r.Client]++
			most = max(most, failed[r.Client])
		}
	}
	return most
}

// SmallClientFails adds a client with a few dozen requests a week, of which many fail.
func SmallClientFails(kind record.ErrorKind) Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		c := classifier(d, s.server())
		c.Name = "side-project"
		c.Schedule = simulation.Schedule{During: fortnight(), PerHour: d.between(20, 80) / (7 * 24)}
		c.Failures = []simulation.Failure{{During: fortnight(), Share: d.between(0.3, 1), Kind: kind}}
		s.Clients = append(s.Clients, c)
		s.Culprits = []string{c.Name}
		s.Form = fmt.Sprintf("%.0f%% %s", 100*c.Failures[0].Share, kind)
		s.run()
		t := s.truth()
		return t[len(t)-1].failed >= 8 && !t.anyone((*tally).waited) && !t.anyone((*tally).cold)
	}}
}

// Freeze stops the server for 5 to 60 minutes, while its clients wait it out or time out.
func Freeze() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		at, ok := s.busyMoment(d, unscheduled)
		if !ok {
			return false
		}
		from := at - d.moment(0, time.Minute)
		freeze := simulation.Stretch{From: from, To: from + d.duration(5*time.Minute, time.Hour)}
		s.server().Freezes = []simulation.Stretch{freeze}
		timeouts := d.chance(0.6)
		if timeouts {
			s.setTimeouts(d)
		}
		s.Form = fmt.Sprintf("%v from %v, timeouts %t", freeze.To-freeze.From, from, timeouts)
		s.run()
		return s.stuck(freeze) >= 3 && !s.truth().anyone((*tally).failing)
	}}
}

// setTimeouts gives the clients timeouts that none of their requests has met so far.
func (s *Scenario) setTimeouts(d dice) {
	longest := map[*simulation.Client]time.Duration{}
	for _, r := range s.Runs[0].Replies {
		longest[r.Client] = max(longest[r.Client], r.Ended-r.Arrived)
	}
	for _, c := range s.Clients {
		if c.Timeout == 0 {
			c.Timeout = max(oneOf(d, 2*time.Minute, 5*time.Minute, 10*time.Minute), longest[c]+time.Minute)
		}
	}
}

// stuck counts the requests that came during the freeze and got nothing for minutes.
func (s *Scenario) stuck(freeze simulation.Stretch) (n int) {
	for _, r := range s.Runs[0].Replies {
		if freeze.Contains(r.Arrived) && min(r.Ended, freeze.To)-r.Arrived >= 2*time.Minute {
			n++
		}
	}
	return n
}

// ColdStarts has a quiet server unload its model after minutes, and say how long loading takes.
func ColdStarts() Fault {
	adapt := func(d dice, s *Scenario) {
		s.server().Shows.LoadTime = true
		// A health check would keep the model loaded.
		s.Clients = slices.DeleteFunc(s.Clients, func(c *simulation.Client) bool { return !unscheduled(c) })
		var perHour float64
		for _, c := range s.Clients {
			perHour += c.Schedule.PerHour
		}
		s.scaleTraffic(min(d.between(1, 15)/perHour, 1))
	}
	plant := func(d dice, s *Scenario) bool {
		server := s.server()
		server.KeepAlive = oneOf(d, time.Minute, 5*time.Minute, 5*time.Minute, 15*time.Minute)
		server.LoadTime = d.duration(4*time.Second, 3*time.Minute)
		s.Form = fmt.Sprintf("a load of %v after %v", server.LoadTime, server.KeepAlive)
		s.run()
		t := s.truth()
		s.Culprits = t.names((*tally).cold)
		suffered := t.anyone(func(c *tally) bool { return c.loads >= 5 && c.loadingShare() >= 0.3 })
		return suffered && !t.anyone((*tally).waited)
	}
	return Fault{suits: local, adapt: adapt, plant: plant}
}

// TightCap lowers the cap of a client that does not think, so that 4% or more of its answers are cut.
func TightCap() Fault {
	return Fault{plant: func(d dice, s *Scenario) bool {
		fit := slices.DeleteFunc(s.truth(), func(c *tally) bool {
			return c.requests < 60 || c.client.Thinking != "" || c.client.Say.Median <= record.DeliberateCap
		})
		if len(fit) == 0 {
			return false
		}
		victim := oneOf(d, fit...).client
		victim.MaxTokens = int64(float64(victim.Say.Median) * (1 + victim.Say.Spread*d.between(0.2, 2)))
		s.Culprits = []string{victim.Name}
		s.Form = fmt.Sprintf("a cap of %d on a median of %d", victim.MaxTokens, victim.Say.Median)
		s.run()
		t := s.truth()
		cut := t.anyone(func(c *tally) bool { return c.client == victim && c.cut >= 8 && c.share(c.cut) >= 0.04 })
		return cut && t.healthy()
	}}
}
