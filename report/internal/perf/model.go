// Package perf models a batching server from its own traffic: it fits the time of a step, compares two
// fits like for like, and replays requests through one. It does no I/O. docs/model.md gives the method.
//
// Times are in seconds, and counts are floats, as most are means.
package perf

import "math"

// A Term is one part of a server's time.
type Term int

// A step takes the sum of the first four. The other two only delay a request's own first token.
const (
	// PerStep is paid however few run: mostly reading the weights.
	PerStep Term = iota
	PerRequest
	PerContextToken
	PerPromptToken
	// Overhead is the same for every request, and PerPreparedToken is for work on a prompt that
	// does not hold up the batch, such as tokenizing it.
	Overhead
	PerPreparedToken
	terms
)

func (t Term) String() string {
	return [...]string{"step", "request", "context_token", "prompt_token", "overhead", "prepared_token"}[t]
}

// Costs are the seconds that each term takes.
type Costs [terms]float64

// A Model says how long a server's steps take.
type Model struct {
	Costs
	// Budget is the most tokens that it takes in one step.
	Budget float64
	// Ceiling is the least that a token costs where a calibration has shown more at once to gain nothing, or 0.
	Ceiling float64
	// Only a forecast bends the line: as the busier requests showed, and in its range for what has not been seen.
	shown, unseen bend
}

// A bend makes each request past a knee cost so many seconds more, or less.
type bend struct{ knee, seconds float64 }

func (b bend) at(running float64) float64 { return b.seconds * max(running-b.knee, 0) }

// A Load is what a server has on hand.
type Load struct {
	// Running is the requests that decode, and Context the tokens that they hold together.
	Running, Context float64
	// Reading is prompt tokens a second.
	Reading float64
}

// decode is the time of a step that reads no prompt.
func (m *Model) decode(running, context float64) float64 {
	growth := m.Costs[PerRequest]*running + m.Costs[PerContextToken]*context
	bent := growth + m.shown.at(running) + m.unseen.at(running)
	return max(m.Costs[PerStep]+max(bent, growth/4), m.Ceiling*running)
}

// perRequest is what one more adds to a step, if it is like those in a load.
func (m *Model) perRequest(l Load) float64 {
	return m.Costs[PerRequest] + m.Costs[PerContextToken]*l.Context/l.Running
}

// mostReading is the largest share of time that prompts are taken to leave a stream without.
const mostReading = 0.95

// PerToken is the time between one request's tokens. It goes by the rate of prompts and not by their
// number in its life, since a request that is slow sees more of them for that very reason.
func (m *Model) PerToken(l Load) float64 {
	return m.decode(l.Running, l.Context) / (1 - min(m.Costs[PerPromptToken]*l.Reading, mostReading))
}

// stepsToRead includes the rest of the step under way, if there is one.
func (m *Model) stepsToRead(prompt float64, beside Load) float64 {
	return math.Ceil(max(prompt, 1)/m.Budget) + min(beside.Running, 1)/2
}

// FirstToken is the time to it, for uncached prompt tokens that wait for no slot and no other prompt.
func (m *Model) FirstToken(prompt float64, beside Load) float64 {
	own := m.Costs[Overhead] + (m.Costs[PerPreparedToken]+m.Costs[PerPromptToken])*prompt
	return own + m.stepsToRead(prompt, beside)*m.decode(beside.Running, beside.Context)
}

// A Shape is a mean request.
type Shape struct {
	// Prompt is the uncached tokens, and Context what it holds on average while it decodes.
	Prompt, Context, Output float64
}

// Each is the server's time for one request of that shape, when it is kept at so many at once.
func (m *Model) Each(s Shape, atOnce float64) float64 {
	own := m.Costs[Overhead] + m.Costs[PerPreparedToken]*s.Prompt
	shared := own + s.Output*m.decode(atOnce, atOnce*s.Context)
	return shared/atOnce + m.Costs[PerPromptToken]*s.Prompt
}
