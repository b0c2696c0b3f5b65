package scenario

import (
	"fmt"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// drawClients returns 1 to 20, which together would keep up to half of the slots busy.
func drawClients(d dice, server *simulation.Server) []*simulation.Client {
	hours := drawHours(d)
	clients := make([]*simulation.Client, d.count(1, 20))
	var requests, busySlots float64
	for i := range clients {
		draw := oneOf(d, chat, chat, chat, classifier, classifier, thinker, agent, agent, embedder, prober, batcher)
		if i == 0 {
			draw = oneOf(d, chat, chat, classifier, thinker, agent)
		}
		c := draw(d, server)
		c.Name = fmt.Sprintf("%s-%02d", c.Name, i)
		c.SystemPrompt = fmt.Sprintf("%06x", d.IntN(1<<24))
		clients[i] = c
		if c.Schedule.Every > 0 {
			continue
		}
		c.Schedule = hours
		if d.chance(0.15) {
			c.Schedule = drawHours(d)
		}
		rate := d.between(1, 50)
		c.Schedule.PerHour = rate / float64(max(c.Turns, 1))
		requests += rate * openHours(&c.Schedule)
		busySlots += rate * serviceTime(server, c).Hours()
		drawMishaps(d, c)
	}
	// The bound on the requests keeps a fortnight quick to simulate.
	factor := min(d.between(0.02, 0.5)*float64(server.Slots)/busySlots, d.between(1500, 25_000)/requests)
	for _, c := range clients {
		c.Schedule.PerHour *= factor
	}
	return clients
}

// serviceTime is roughly how long the client's usual request takes on an idle server.
func serviceTime(s *simulation.Server, c *simulation.Client) time.Duration {
	decoding := s.StepTime(1, c.Prompt.Median) * time.Duration(c.Think.Median+c.Say.Median)
	return decoding + scaled(time.Second, float64(c.Prompt.Median)/s.PrefillSpeed)
}

func drawHours(d dice) simulation.Schedule {
	s := simulation.Schedule{During: fortnight()}
	if d.chance(0.7) {
		s.Hours.From = d.moment(6*time.Hour, 10*time.Hour)
		s.Hours.To = d.moment(16*time.Hour, 21*time.Hour)
		s.OffHours = oneOf(d, 0, 0, 0.02, 0.2)
		s.Weekdays = d.chance(0.6)
		// A daily rush gives thousands of requests an hour.
		if d.chance(0.25) {
			s.Hours.To = s.Hours.From + d.duration(20*time.Minute, 2*time.Hour)
		}
	}
	return s
}

// openHours is how many hours at the full rate the schedule's fortnight comes to.
func openHours(s *simulation.Schedule) (hours float64) {
	const step = 10 * time.Minute
	for at := time.Duration(0); at < Fortnight; at += step {
		if s.Open(at) {
			hours += step.Hours()
		} else {
			hours += step.Hours() * s.OffHours
		}
	}
	return hours
}

// drawMishaps adds the stray errors and cancels that any client has.
func drawMishaps(d dice, c *simulation.Client) {
	if d.chance(0.5) {
		c.Cancels = d.between(0.001, 0.03)
	}
	if d.chance(0.5) {
		c.Failures = append(c.Failures, simulation.Failure{
			During: fortnight(),
			Share:  d.between(0.0005, 0.006),
			Kind:   oneOf(d, ErrorKinds()...),
		})
	}
}

// ErrorKinds lists the ways in which a request can fail.
func ErrorKinds() []record.ErrorKind {
	return []record.ErrorKind{
		record.ContextOverflow, record.AuthFailed, record.RateLimited, record.ModelMissing,
		record.OutOfMemory, record.Unreachable, record.OtherError,
	}
}

// length draws a distribution whose median is between low and high, and which stays under most.
func (d dice) length(low, high, most int64) simulation.Length {
	median := min(d.count(low, high), most/2)
	return simulation.Length{Median: median, Spread: d.between(0.2, 0.9), Max: min(median*10, most)}
}

// withRoom gives the client a cap that its longest answer fills less than half of. Answers take
// up to an eighth of the window and prompts up to half, so all of it fits.
func withRoom(d dice, c *simulation.Client) *simulation.Client {
	c.MaxTokens = int64(float64(c.Think.Max+c.Say.Max) * d.between(2.2, 3.8))
	return c
}

// mostCacheMisses is the largest share of turns that a healthy server reads again.
const mostCacheMisses = 0.3

func chat(d dice, s *simulation.Server) *simulation.Client {
	c := &simulation.Client{
		Name:         "chat",
		Stream:       d.chance(0.85),
		Prompt:       d.length(60, 3000, s.Window/2),
		Say:          d.length(80, 800, s.Window/8),
		SharedPrefix: d.count(20, 2000),
		CacheMisses:  d.between(0.01, 1),
	}
	if d.chance(0.5) {
		c.Turns = int(d.count(2, 8))
		c.Pause = simulation.Length{Median: d.count(15_000, 120_000), Spread: 0.8}
		c.Growth = d.length(20, 200, 2000)
		// A cache that loses half of its conversations is not healthy.
		c.CacheMisses = min(c.CacheMisses, mostCacheMisses)
	}
	return withRoom(d, c)
}

func classifier(d dice, s *simulation.Server) *simulation.Client {
	return withRoom(d, &simulation.Client{
		Name:   "classifier",
		Stream: d.chance(0.2),
		Prompt: d.length(150, 8000, s.Window/2),
		Say:    d.length(5, 120, s.Window/8),
	})
}

func thinker(d dice, s *simulation.Server) *simulation.Client {
	return withRoom(d, &simulation.Client{
		Name:          "thinker",
		Thinking:      "on",
		Stream:        d.chance(0.7),
		HidesThinking: d.chance(0.5),
		Prompt:        d.length(100, 3000, s.Window/2),
		Think:         d.length(500, 8000, s.Window/10),
		Say:           d.length(100, 800, s.Window/40),
	})
}

// agent has long conversations, and now and then has the whole of one read again.
func agent(d dice, s *simulation.Server) *simulation.Client {
	c := &simulation.Client{
		Name:         "agent",
		API:          oneOf(d, record.Chat, record.Responses, record.Messages),
		Stream:       d.chance(0.9),
		Turns:        int(d.count(5, 60)),
		Pause:        simulation.Length{Median: d.count(700, 20_000), Spread: 1.2},
		Prompt:       d.length(8000, 60_000, s.Window/2),
		Growth:       d.length(300, 4000, 20_000),
		Say:          d.length(60, 500, s.Window/16),
		SharedPrefix: d.count(2000, 15_000),
		CacheMisses:  d.between(0.01, mostCacheMisses),
	}
	c.Prompt.Max = s.Window / 2
	if d.chance(0.5) {
		c.Thinking = "on"
		c.HidesThinking = d.chance(0.3)
		c.Think = d.length(50, 1000, s.Window/16)
	}
	return withRoom(d, c)
}

func embedder(d dice, s *simulation.Server) *simulation.Client {
	return &simulation.Client{Name: "embedder", API: record.Embeddings, Prompt: d.length(20, 4000, s.Window/2)}
}

// batcher is a daily batch with manners: it fills up to all the slots, and no more.
func batcher(d dice, s *simulation.Server) *simulation.Client {
	if s.Slots < 2 {
		return classifier(d, s)
	}
	workers := int(d.count(2, int64(s.Slots)))
	return withRoom(d, &simulation.Client{
		Name:   "batcher",
		Stream: d.chance(0.5),
		Turns:  max(int(d.count(50, 500))/workers, 3),
		Pause:  simulation.Length{Median: 5},
		Prompt: d.length(50, 1000, s.Window/2),
		Say:    d.length(100, 1500, s.Window/8),
		Schedule: simulation.Schedule{
			During: simulation.Stretch{From: d.moment(0, day), To: Fortnight},
			Every:  day,
			Burst:  workers,
		},
	})
}

// prober is a health check, which asks for one token.
func prober(d dice, _ *simulation.Server) *simulation.Client {
	return &simulation.Client{
		Name:      "prober",
		MaxTokens: 1,
		Prompt:    simulation.Length{Median: 12},
		Say:       simulation.Length{Median: 10},
		Timeout:   oneOf(d, 0, 10*time.Second, time.Minute),
		Schedule: simulation.Schedule{
			During: simulation.Stretch{From: d.moment(0, time.Minute), To: Fortnight},
			Every:  oneOf(d, time.Minute, 5*time.Minute, 5*time.Minute, 15*time.Minute),
		},
	}
}
