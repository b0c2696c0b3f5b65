// Package scenario makes up fortnights on a shared server from a seed: healthy ones, and
// ones with one fault planted. What counts as either is decided by what really happened in
// the simulation, and never by what a report says.
package scenario

import (
	"math"
	"math/rand/v2"
	"time"

	"tacho/internal/simulation"
)

const (
	day = simulation.Day
	// Fortnight is how long a scenario lasts. Its second week is the one that is judged.
	Fortnight = 14 * day
	// JudgedFrom is when the second week starts.
	JudgedFrom = 7 * day
)

func fortnight() simulation.Stretch { return simulation.Stretch{To: Fortnight} }

// A Scenario is servers with their clients, and what happened on them.
type Scenario struct {
	// Servers are replicas, each of which gets traffic of its own from all the Clients.
	Servers []*simulation.Server
	Clients []*simulation.Client
	Runs    []*simulation.Run
	// Culprits are the names of which a report must give one, if a fault was planted and has any.
	Culprits []string
	// Form says in a few words how the fault was planted.
	Form string
	// Moment is when the server's speed or its traffic changed, if either did.
	Moment time.Duration

	seed uint64
}

func (s *Scenario) server() *simulation.Server { return s.Servers[0] }

func (s *Scenario) run() {
	s.Runs = nil
	for i, server := range s.Servers {
		s.Runs = append(s.Runs, server.Serve(s.seed+uint64(i), Fortnight, s.Clients...))
	}
}

// Healthy returns a fortnight in whose second week nobody suffered.
func Healthy(seed uint64) *Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	return healthy(d, drawServer(d), nil)
}

// healthy draws clients for the server, has them adapted, and thins their traffic until nobody waits.
// That leaves many just short of trouble, where a false alarm is likeliest.
func healthy(d dice, server *simulation.Server, adapt func(dice, *Scenario)) *Scenario {
	for {
		own := *server
		s := &Scenario{Servers: []*simulation.Server{&own}, seed: d.Uint64()}
		s.Clients = drawClients(d, &own)
		drawUpkeep(d, &own)
		if adapt != nil {
			adapt(d, s)
		}
		for range 6 {
			s.run()
			t := s.truth()
			if t.healthy() {
				return s
			}
			if !t.anyone((*tally).waited) {
				break
			}
			s.scaleTraffic(0.45)
		}
	}
}

func (s *Scenario) scaleTraffic(factor float64) {
	for _, c := range s.Clients {
		c.Schedule.PerHour *= factor
		if c.Schedule.Burst > 2 {
			c.Schedule.Burst = max(int(float64(c.Schedule.Burst)*factor), 2)
		}
	}
}

// dice draw a scenario's parts.
type dice struct{ *rand.Rand }

func (d dice) chance(share float64) bool { return d.Float64() < share }

// between is even on a logarithmic scale, so that small values are as well covered as large ones.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) count(low, high int64) int64 {
	return int64(math.Round(d.between(float64(low), float64(high))))
}

func (d dice) duration(low, high time.Duration) time.Duration {
	return time.Duration(d.between(float64(low), float64(high)))
}

// moment is a time in [from, to).
func (d dice) moment(from, to time.Duration) time.Duration {
	return from + time.Duration(d.Int64N(int64(to-from)))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
