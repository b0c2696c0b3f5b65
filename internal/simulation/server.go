// Package simulation runs made-up workloads on a made-up inference server, and
// gives both what really happened and what tacho would have recorded of it.
//
// It is the ground truth of the report's tests and of the demo, so it shares
// nothing with the report's own reasoning. The same seed gives the same result.
// Times are offsets from the start of the simulation, which is a Monday's midnight.
package simulation

import (
	"time"

	"tacho/store/record"
)

// Day is how long a simulated day is.
const Day = 24 * time.Hour

// A Stretch is the half-open interval [From, To) of simulated time.
type Stretch struct{ From, To time.Duration }

// Contains reports whether at is in the stretch.
func (s Stretch) Contains(at time.Duration) bool { return s.From <= at && at < s.To }

// Span dates the stretch.
func (s Stretch) Span(start time.Time) record.Span {
	return record.Span{From: start.Add(s.From), To: start.Add(s.To)}
}

// A Server works in steps, each of which gives every decoding request one token and
// reads a part of the next prompts. Requests are admitted in order of arrival.
type Server struct {
	Upstream, Model string
	Runtime         record.Runtime
	// Window is the context length that it states.
	Window int64

	// Slots is how many requests it runs at once.
	Slots int
	// KVTokens is how many tokens of prompts and answers it holds at once. 0 means any number.
	KVTokens int64

	// A step takes Step, plus StepPerRequest for each request that runs, plus StepPerContext for
	// each 1,000 tokens that they hold, plus the time to read its prompt tokens.
	Step, StepPerRequest, StepPerContext time.Duration
	// PrefillSpeed is in prompt tokens a second.
	PrefillSpeed float64
	// PrefillChunk is the most prompt tokens that one step reads. 0 means any number.
	PrefillChunk int64
	// Noise is the spread of the logarithm of its speed, from moment to moment.
	Noise        float64
	SpeedChanges []SpeedChange

	// LoadTime is how long the model takes to load after it was idle for KeepAlive, or after an
	// outage. With no KeepAlive it is always loaded.
	LoadTime, KeepAlive time.Duration
	// In a freeze it takes requests and does nothing. In an outage it drops and refuses them.
	Freezes, Outages []Stretch

	Shows Visibility
}

// A SpeedChange sets how fast decoding is from then on. The Factor at the start is 1.
type SpeedChange struct {
	At     time.Duration
	Factor float64
}

// Visibility is which of the facts that depend on the server and its set-up get recorded.
type Visibility struct {
	BatchLimit, Concurrency, CachedTokens, LoadTime bool
	// Timings are the server's own, of prefill and decoding.
	Timings bool
	Samples bool
	// SamplesWhileFrozen is set if only the engine freezes, so that its last figures are still served.
	SamplesWhileFrozen bool
}

// StepTime is how long a step takes that reads no prompt, at the server's first speed.
func (s *Server) StepTime(requests int, contextTokens int64) time.Duration {
	crowd := s.StepPerRequest * time.Duration(requests)
	context := s.StepPerContext * time.Duration(contextTokens) / 1000
	return s.Step + crowd + context
}

// A Job is one request that is yet to be sent.
type Job struct {
	Client *Client
	User   string
	// At is when it is sent. In a job that follows another, it counts from that one's end.
	At time.Duration
	// Prompt includes the Cached part. Think and Say are as long as they would be without a cap.
	Prompt, Cached, Think, Say int64
	// Opening is the first turn of its conversation, or nil if it is in none.
	Opening *Job
	// Repeated is how much of the prompt the server has seen before, whether or not that is still Cached.
	Turn, Repeated int64
	// Patience is how long its client waits before leaving. 0 means for ever.
	Patience time.Duration
	// Fails, if set, has it refused at once.
	Fails record.ErrorKind
	// Next is sent once this has ended, however it did.
	Next *Job
}

// length is how many tokens the job's answer has under its cap.
func (j *Job) length() int64 {
	if limit := j.Client.MaxTokens; limit > 0 {
		return min(j.Think+j.Say, limit)
	}
	return j.Think + j.Say
}

// A Reply is what really became of a job.
type Reply struct {
	*Job
	Outcome   record.Outcome
	ErrorKind record.ErrorKind
	// Admitted, FirstToken and FirstAnswer are 0 if it never came that far.
	Arrived, Admitted, FirstToken, FirstAnswer, LastToken, Ended time.Duration
	// Queued is its wait for other requests, and Loading its wait for the model. Neither includes a freeze.
	Queued, Loading time.Duration
	Tokens          int64
	// Concurrency counts those in flight at its arrival, itself included.
	Concurrency     int64
	MeanConcurrency float64

	atArrival clocks
	firstStep float64
}

// Cut reports whether the cap ended the answer.
func (r *Reply) Cut() bool { return r.Outcome == record.OK && r.Tokens < r.Think+r.Say }

// Failed reports whether the request ended in an error.
func (r *Reply) Failed() bool { return r.ErrorKind != "" }

// A Run is all that happened on one server.
type Run struct {
	Server *Server
	Length time.Duration
	// Replies are in order of arrival. Those still in flight at the end are left out.
	Replies []*Reply

	samples []sample
}
