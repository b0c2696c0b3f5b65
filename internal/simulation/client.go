package simulation

import (
	"math"
	"math/rand/v2"
	"time"

	"tacho/store/record"
)

// A Client is one workload: what its requests are like, and when they come.
// Several may share a name, as for a client whose settings change.
type Client struct {
	Name, Preset, Purpose, SystemPrompt, Thinking string
	// Users are the people behind it. The earlier in the list, the more they send.
	Users []string
	// API is chat if empty.
	API    record.API
	Stream bool
	// MaxTokens is the cap. 0 means none.
	MaxTokens int64
	// HidesThinking is set if thoughts are counted but not sent.
	HidesThinking bool

	Schedule Schedule
	// Each arrival starts so many requests in a row, of which each waits for the last and then for
	// a Pause, in milliseconds. 0 means one.
	Turns int
	Pause Length

	Prompt, Think, Say Length
	// Growth, if set, makes the turns a conversation. Each prompt is then the last, its answer and
	// this much more, until it passes the Prompt's Max and starts afresh.
	Growth Length
	// SharedPrefix is how many tokens all its prompts start with.
	SharedPrefix int64
	// ChangesSystemPrompt is set if each turn of a conversation differs from the last right after that prefix.
	ChangesSystemPrompt bool
	// CacheMisses is the share of its requests whose known prefix is read again.
	CacheMisses float64

	// Timeout is how long it waits for a whole reply. 0 means for ever.
	Timeout time.Duration
	// Cancels is the share of its requests that are given up within seconds, if they last that long.
	Cancels  float64
	Failures []Failure
}

// A Failure makes a share of the requests fail, in the turns that start during a stretch.
type Failure struct {
	During Stretch
	Share  float64
	Kind   record.ErrorKind
}

// A Length is a log-normal distribution, which has the long tail that answers have.
// The zero Length is always 0.
type Length struct {
	Median int64
	Spread float64
	// Max, if set, is never passed.
	Max int64
}

// Draw returns one length.
func (l Length) Draw(random *rand.Rand) int64 {
	if l.Median == 0 {
		return 0
	}
	drawn := max(int64(math.Round(float64(l.Median)*math.Exp(l.Spread*random.NormFloat64()))), 1)
	if l.Max > 0 {
		return min(drawn, l.Max)
	}
	return drawn
}

// A Schedule says when requests arrive: by the clock if Every is set, and else at random.
type Schedule struct {
	During Stretch
	Every  time.Duration
	// PerHour is the mean rate within the Hours of each day. Outside them, it is multiplied by
	// OffHours. No Hours means all day.
	PerHour  float64
	Hours    Stretch
	OffHours float64
	// Weekdays makes the whole weekend count as outside the hours.
	Weekdays bool
	// Burst is how many come at each arrival, a hundredth of a second apart. 0 means one.
	Burst int
}

// Open reports whether at is within the schedule's hours.
func (s *Schedule) Open(at time.Duration) bool {
	if s.Weekdays && at/Day%7 >= 5 {
		return false
	}
	return s.Hours == Stretch{} || s.Hours.Contains(at%Day)
}

func (s *Schedule) arrivals(random *rand.Rand) (times []time.Duration) {
	if s.Every > 0 {
		for at := s.During.From; at < s.During.To; at += s.Every {
			times = append(times, at)
		}
		return times
	}
	for at := s.During.From; s.PerHour > 0; {
		at += seconds(random.ExpFloat64() * 3600 / s.PerHour)
		if at >= s.During.To {
			break
		}
		if s.Open(at) || random.Float64() < s.OffHours {
			times = append(times, at)
		}
	}
	return times
}

// jobs returns the first job of each series of turns.
func (c *Client) jobs(random *rand.Rand) (jobs []*Job) {
	for _, at := range c.Schedule.arrivals(random) {
		for i := range max(c.Schedule.Burst, 1) {
			jobs = append(jobs, c.series(random, at+time.Duration(i)*10*time.Millisecond))
		}
	}
	return jobs
}

func (c *Client) series(random *rand.Rand, at time.Duration) *Job {
	first := c.job(random, at, nil)
	first.At = at
	if len(c.Users) > 0 {
		skewed := math.Pow(random.Float64(), 2)
		first.User = c.Users[int(skewed*float64(len(c.Users)))]
	}
	last := first
	for range c.Turns - 1 {
		next := c.job(random, at, last)
		next.At = time.Duration(c.Pause.Draw(random)) * time.Millisecond
		next.User = first.User
		last.Next = next
		last = next
	}
	return first
}

func (c *Client) job(random *rand.Rand, at time.Duration, last *Job) *Job {
	j := &Job{
		Client:   c,
		Prompt:   c.Prompt.Draw(random),
		Think:    c.Think.Draw(random),
		Say:      c.Say.Draw(random),
		Patience: c.Timeout,
	}
	known := min(c.SharedPrefix, j.Prompt/2)
	if c.Growth.Median > 0 {
		j.Opening = j
		j.Turn = 1
	}
	if last != nil && c.Growth.Median > 0 {
		grown := last.Prompt + last.Say + c.Growth.Draw(random)
		if c.Prompt.Max == 0 || grown <= c.Prompt.Max {
			j.Prompt = grown
			j.Opening = last.Opening
			j.Turn = last.Turn + 1
			known = last.Prompt
			if c.ChangesSystemPrompt {
				known = last.Repeated
			}
		}
	}
	j.Repeated = known
	if random.Float64() >= c.CacheMisses {
		j.Cached = known
	}
	if random.Float64() < c.Cancels {
		j.Patience = seconds(0.3 + 5*random.ExpFloat64())
	}
	for _, f := range c.Failures {
		if f.During.Contains(at) && random.Float64() < f.Share {
			j.Fails = f.Kind
		}
	}
	return j
}
