package simulation

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"tacho/store/record"
)

const (
	// intake is how long a request takes to reach the scheduler, or to be refused.
	intake = 4 * time.Millisecond
	// stepSlack absorbs the rounding in a count of steps.
	stepSlack = 1e-4
)

// clocks only ever grow, so the difference of two readings is what a request lived through.
type clocks struct {
	frozen, loading time.Duration
	// inFlight is in requests times seconds.
	inFlight float64
}

// An engine is a server at work. It treats steps as a fluid and jumps from one event to the
// next, so its cost grows with the requests and not with their tokens.
type engine struct {
	*Server
	random  *rand.Rand
	agenda  agenda
	sampler sampler

	now      time.Duration
	clocks   clocks
	replies  []*Reply
	inFlight int64

	queue, reading, decoding []*Reply
	// held is the KV cache that is spoken for. context is what a step reads of it, taking each
	// request at the middle of its answer.
	held, context int64
	steps         float64
	// The prompts being read take chunk tokens a step, until the step readUntil.
	chunk, readUntil float64

	speed, jitter         float64
	frozen, down, loading bool
	// unloadAt is when the model goes, if nothing runs.
	unloadAt time.Duration
}

// Serve runs the clients' requests for so long. A client's requests depend only on the seed and
// its place in the list, so adding a client or changing the server leaves them as they were.
func (s *Server) Serve(seed uint64, length time.Duration, clients ...*Client) *Run {
	e := &engine{Server: s, random: rand.New(rand.NewPCG(seed, 0)), speed: 1, jitter: 1}
	e.scheduleChanges()
	for i, c := range clients {
		for _, job := range c.jobs(rand.New(rand.NewPCG(seed, uint64(i)+1))) {
			e.agenda.add(job.At, func() { e.arrive(job) })
		}
	}
	for e.now < length {
		e.advance(min(length, e.agenda.next(), e.nextMilestone()))
		e.passMilestones()
		e.agenda.runDue(e.now)
		e.admit()
	}
	ended := slices.DeleteFunc(e.replies, func(r *Reply) bool { return r.Outcome == "" })
	return &Run{Server: s, Length: length, Replies: ended, samples: e.sampler.samples}
}

func (e *engine) scheduleChanges() {
	for _, change := range e.SpeedChanges {
		e.agenda.add(change.At, func() { e.speed = change.Factor })
	}
	for _, freeze := range e.Freezes {
		e.agenda.add(freeze.From, func() { e.frozen = true })
		e.agenda.add(freeze.To, func() { e.frozen = false })
	}
	for _, outage := range e.Outages {
		e.agenda.add(outage.From, e.crash)
		e.agenda.add(outage.To, func() { e.down = false })
	}
}

func (e *engine) running() int { return len(e.reading) + len(e.decoding) }

func (e *engine) stepping() bool { return e.running() > 0 && !e.frozen }

// stepSeconds is how long a step takes just now.
func (e *engine) stepSeconds() float64 {
	seconds := e.StepTime(e.running(), e.context).Seconds() / e.speed
	if len(e.reading) > 0 {
		seconds += e.chunk / e.PrefillSpeed
	}
	return seconds * e.jitter
}

// milestone is the step at which a decoding request next starts its answer, or ends.
func (r *Reply) milestone() float64 {
	last := r.length() - 1
	if r.FirstAnswer == 0 {
		return r.firstStep + float64(min(r.Think, last))
	}
	return r.firstStep + float64(last)
}

func (e *engine) nextMilestone() time.Duration {
	if !e.stepping() {
		return never
	}
	step := math.Inf(1)
	if len(e.reading) > 0 {
		step = e.readUntil
	}
	for _, r := range e.decoding {
		step = min(step, r.milestone())
	}
	return e.now + seconds(max(step-e.steps, 0)*e.stepSeconds()) + 1
}

// advance lets time pass in which nothing starts or ends.
func (e *engine) advance(to time.Duration) {
	elapsed := to - e.now
	var stepsPerSecond float64
	if e.stepping() {
		stepsPerSecond = 1 / e.stepSeconds()
	}
	if e.Shows.Samples {
		e.sample(to, stepsPerSecond*float64(len(e.decoding)))
	}
	e.steps += stepsPerSecond * elapsed.Seconds()
	e.clocks.inFlight += float64(e.inFlight) * elapsed.Seconds()
	if e.frozen {
		e.clocks.frozen += elapsed
	} else if e.loading {
		e.clocks.loading += elapsed
	}
	e.now = to
}

func (e *engine) reached(step float64) bool { return e.steps+stepSlack >= step }

func (e *engine) passMilestones() {
	if len(e.reading) > 0 && e.reached(e.readUntil) {
		for _, r := range e.reading {
			r.FirstToken = e.now
			r.firstStep = e.steps
			e.sampler.countPrompt(r)
		}
		e.decoding = append(e.decoding, e.reading...)
		e.reading = e.reading[:0]
	}
	for _, r := range slices.Backward(e.decoding) {
		if !e.reached(r.milestone()) {
			continue
		}
		if r.FirstAnswer == 0 && r.Think < r.length() {
			r.FirstAnswer = e.now
		}
		if e.reached(r.milestone()) {
			e.end(r, record.OK, "")
		}
	}
}

func (e *engine) arrive(job *Job) {
	e.inFlight++
	r := &Reply{Job: job, Arrived: e.now, Concurrency: e.inFlight, atArrival: e.clocks}
	e.replies = append(e.replies, r)
	e.agenda.add(e.now+intake, func() { e.enqueue(r) })
	if job.Patience > 0 {
		e.agenda.add(e.now+intake+job.Patience, func() { e.end(r, record.ClientLeft, "") })
	}
}

func (e *engine) enqueue(r *Reply) {
	switch {
	case e.down:
		e.end(r, record.UpstreamError, record.Unreachable)
	case r.Fails == "":
		e.queue = append(e.queue, r)
	case failureStatus(r.Fails) < 500:
		e.end(r, record.Rejected, r.Fails)
	default:
		e.end(r, record.UpstreamError, r.Fails)
	}
}

// admit starts to read as many prompts as fit one step, or a single longer one. As in a real
// scheduler, the rest stay in the queue meanwhile, even if there are slots for them.
func (e *engine) admit() {
	if len(e.queue) == 0 || len(e.reading) > 0 || e.frozen || e.loading {
		return
	}
	if e.KeepAlive > 0 && e.running() == 0 && e.now >= e.unloadAt {
		e.load()
		return
	}
	var tokens int64
	for len(e.queue) > 0 && e.hasRoom(e.queue[0], tokens) {
		r := e.queue[0]
		e.queue = e.queue[1:]
		e.stopWaiting(r)
		r.Admitted = e.now
		e.reading = append(e.reading, r)
		e.hold(r, 1)
		tokens += r.Prompt - r.Cached
	}
	steps := 1.0
	if e.PrefillChunk > 0 {
		steps = max(math.Ceil(float64(tokens)/float64(e.PrefillChunk)), 1)
	}
	e.chunk = float64(tokens) / steps
	e.readUntil = e.steps + steps
	e.jitter = math.Exp(e.Noise * e.random.NormFloat64())
}

// hasRoom reports whether r can join a step that already reads so many tokens.
func (e *engine) hasRoom(r *Reply, tokens int64) bool {
	if e.running() == 0 {
		return true
	}
	fitsStep := tokens == 0 || e.PrefillChunk == 0 || tokens+r.Prompt-r.Cached <= e.PrefillChunk
	fitsCache := e.KVTokens == 0 || e.held+r.Prompt+r.length() <= e.KVTokens
	return e.running() < e.Slots && fitsStep && fitsCache
}

// hold takes r's share of the KV cache, or with a sign of -1 gives it back.
func (e *engine) hold(r *Reply, sign int64) {
	e.held += sign * (r.Prompt + r.length())
	e.context += sign * (r.Prompt + r.length()/2)
}

func (e *engine) load() {
	e.loading = true
	e.agenda.add(e.now+e.LoadTime, func() {
		e.loading = false
		e.unloadAt = e.now + e.KeepAlive
	})
}

func (e *engine) stopWaiting(r *Reply) {
	frozen := e.clocks.frozen - r.atArrival.frozen
	r.Loading = e.clocks.loading - r.atArrival.loading
	r.Queued = max(e.now-r.Arrived-intake-frozen-r.Loading, 0)
}

func (e *engine) crash() {
	e.down = true
	for _, r := range slices.Concat(e.queue, e.reading, e.decoding) {
		kind := record.Unreachable
		if r.Client.Stream && r.FirstToken > 0 {
			kind = record.OtherError
		}
		e.end(r, record.UpstreamError, kind)
	}
	e.unloadAt = 0
}

// end does nothing to a request that has ended.
func (e *engine) end(r *Reply, outcome record.Outcome, kind record.ErrorKind) {
	if r.Outcome != "" {
		return
	}
	r.Outcome = outcome
	r.ErrorKind = kind
	r.Ended = e.now
	r.MeanConcurrency = (e.clocks.inFlight - r.atArrival.inFlight) / (e.now - r.Arrived).Seconds()
	e.inFlight--
	switch {
	case r.FirstToken > 0:
		r.Tokens = min(1+int64(e.steps-r.firstStep+stepSlack), r.length())
		r.LastToken = e.lastStep()
		e.decoding = without(e.decoding, r)
	case r.Admitted > 0:
		e.reading = without(e.reading, r)
	default:
		e.stopWaiting(r)
		e.queue = without(e.queue, r)
	}
	if r.Admitted > 0 {
		e.hold(r, -1)
		e.unloadAt = e.now + e.KeepAlive
	}
	if next := r.Next; next != nil {
		e.agenda.add(e.now+next.At, func() { e.arrive(next) })
	}
}

// lastStep is when the running requests last got a token.
func (e *engine) lastStep() time.Duration {
	for _, freeze := range e.Freezes {
		if e.frozen && freeze.From <= e.now && e.now <= freeze.To {
			return freeze.From
		}
	}
	return e.now
}

func without(replies []*Reply, r *Reply) []*Reply {
	if i := slices.Index(replies, r); i >= 0 {
		return slices.Delete(replies, i, i+1)
	}
	return replies
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
