package perf

import (
	"container/heap"
	"math"
	"slices"
)

// A task is a job on its way through an engine.
type task struct {
	job *Job
	// index is the job's.
	index               int
	arrived, firstToken float64
	// unread is the prompt tokens left to read, from readyAt on. made is the tokens generated before joining the batch.
	unread, readyAt, made float64
	// joined and leaves are counts of the engine's steps.
	joined, leaves float64
	// setAside is what the engine had generated when the task was last preempted.
	setAside float64
	// admitted orders the tasks, and place is its index in the batch.
	admitted, place int
}

// held is the tokens that it had in the KV cache when it joined the batch.
func (t *task) held() float64 { return t.job.Context + t.made }

// A batch is a heap of the tasks that decode, by when they leave.
type batch []*task

func (b batch) Len() int           { return len(b) }
func (b batch) Less(i, j int) bool { return b[i].leaves < b[j].leaves }

func (b batch) Swap(i, j int) {
	b[i], b[j] = b[j], b[i]
	b[i].place = i
	b[j].place = j
}

func (b *batch) Push(x any) {
	t, _ := x.(*task)
	t.place = len(*b)
	*b = append(*b, t)
}

func (b *batch) Pop() any {
	last := (*b)[len(*b)-1]
	*b = (*b)[:len(*b)-1]
	return last
}

// An engine is one replica. It takes a run of steps at once where nothing happens between them, so its
// cost follows the requests and not their tokens.
type engine struct {
	*Server
	done func(t *task, at float64)

	// preempted go before those waiting, the last first.
	waiting, preempted, reading []*task
	batch                       batch
	// context is what the batch holds, and reserved what those being read will.
	context, reserved float64
	steps, generated  float64
	admissions        int

	// The run under way is of so many steps, from one time until another, and reads so many prompt tokens.
	from, until, run, read float64
	// bound is what kept the first of those waiting out.
	bound Bound
	tally
}

// A tally says where an engine's time went.
type tally struct {
	// blocked is the time with requests waiting, by what kept them.
	blocked [bounds]float64
	// busy is the time of all steps. The others are sums over that time.
	busy, running, held, prompts float64
	// beyond is the part of running in which the load was past what the fit has seen.
	beyond float64
}

func (e *engine) inFlight() int {
	return len(e.waiting) + len(e.preempted) + len(e.reading) + len(e.batch)
}

// accept ends the run under way with its current step.
func (e *engine) accept(t *task, now float64) {
	e.waiting = append(e.waiting, t)
	switch {
	case e.run == 0:
		e.plan(now)
	case len(e.waiting) == 1 && e.run > 1 && e.until > e.from:
		e.run = max(math.Ceil(e.run*(now-e.from)/(e.until-e.from)), 1)
		e.until = max(e.from+e.lengthOfRun(), now)
	}
}

func (e *engine) lengthOfRun() float64 {
	running := float64(len(e.batch))
	return e.run*e.decode(running, e.context+running*(e.run-1)/2) + e.Costs[PerPromptToken]*e.read
}

// plan starts the next run.
func (e *engine) plan(now float64) {
	e.makeRoom()
	e.admit(now)
	e.from = now
	e.read = 0
	// No server is set up so that a full batch leaves its prompts next to nothing.
	const leastBudget = 64
	budget := max(e.Budget-float64(len(e.batch)), leastBudget)
	nextReady := math.Inf(1)
	e.run = 0
	for _, t := range e.reading {
		if t.readyAt > now {
			nextReady = min(nextReady, t.readyAt)
			continue
		}
		chunk := min(t.unread, budget-e.read)
		t.unread -= chunk
		e.read += chunk
		e.run = 1
		if e.read >= budget {
			break
		}
	}
	if e.run == 0 && len(e.batch) == 0 {
		e.until = nextReady
		return
	}
	if e.run == 0 {
		e.run = e.undisturbed(nextReady - now)
	}
	e.until = now + e.lengthOfRun()
}

// undisturbed is the steps until a task leaves, the KV cache is full, or so much time has passed.
func (e *engine) undisturbed(seconds float64) float64 {
	running := float64(len(e.batch))
	steps := min(e.batch[0].leaves-e.steps, math.Ceil(seconds/e.decode(running, e.context)))
	if e.KV > 0 && running > 1 {
		steps = min(steps, math.Floor((e.KV-e.context-e.reserved)/running))
	}
	return max(steps, 1)
}

// makeRoom sets the latest tasks aside while the KV cache cannot take another step, as vLLM and SGLang do.
// What the others overwrite of theirs meanwhile is read again.
func (e *engine) makeRoom() {
	for e.KV > 0 && len(e.batch) > 1 && e.context+float64(len(e.batch)) > e.KV {
		t := slices.MaxFunc(e.batch, func(a, b *task) int { return a.admitted - b.admitted })
		heap.Remove(&e.batch, t.place)
		t.made += e.steps - t.joined
		e.context -= t.held()
		t.setAside = e.generated
		e.preempted = append(e.preempted, t)
	}
}

// mostBeingRead is more prompts than a step takes. It keeps a flood on a server without limits from
// making each step look at them all.
const mostBeingRead = 64

func (e *engine) admit(now float64) {
	for len(e.preempted)+len(e.waiting) > 0 {
		var t *task
		if n := len(e.preempted); n > 0 {
			t = e.preempted[n-1]
		} else {
			t = e.waiting[0]
		}
		present := len(e.reading) + len(e.batch)
		if e.Slots > 0 && present >= e.Slots {
			e.bound = BySlots
			return
		}
		if len(e.reading) >= mostBeingRead {
			e.bound = ByPrefill
			return
		}
		if e.KV > 0 && present > 0 && e.context+e.reserved+t.held()+float64(present+1) > e.KV {
			e.bound = ByKVCache
			return
		}
		t.readyAt = now
		if n := len(e.preempted); n > 0 {
			e.preempted = e.preempted[:n-1]
			t.unread = max(min(t.job.Prompt+t.made, e.generated-t.setAside), 1)
		} else {
			t.unread = max(t.job.Prompt, 1)
			e.waiting = e.waiting[1:]
			t.readyAt += e.Costs[PerPreparedToken] * t.job.Prompt
		}
		e.admissions++
		t.admitted = e.admissions
		e.reserved += t.held()
		e.reading = append(e.reading, t)
	}
}

// finish ends the run under way, and starts the next.
func (e *engine) finish() {
	now := e.until
	e.count(now - e.from)
	e.steps += e.run
	e.generated += e.run * float64(len(e.batch))
	e.context += e.run * float64(len(e.batch))
	e.reading = slices.DeleteFunc(e.reading, func(t *task) bool {
		if t.unread == 0 {
			e.join(t, now)
		}
		return t.unread == 0
	})
	for len(e.batch) > 0 && e.batch[0].leaves <= e.steps {
		t := e.batch[0]
		heap.Pop(&e.batch)
		e.context -= t.held() + e.steps - t.joined
		e.done(t, now)
	}
	e.plan(now)
}

// join takes a task whose prompt has been read, which gives it a token.
func (e *engine) join(t *task, now float64) {
	if t.made == 0 {
		t.firstToken = now
	}
	e.reserved -= t.held()
	t.made++
	e.context += t.held()
	t.joined = e.steps
	t.leaves = e.steps + t.job.Output - t.made
	heap.Push(&e.batch, t)
}

func (e *engine) count(seconds float64) {
	running := float64(len(e.batch))
	e.busy += seconds
	e.running += seconds * running
	e.held += seconds * e.context
	e.prompts += e.read
	if running > e.seen.Running || e.context > e.seen.Context {
		e.beyond += seconds * running
	}
	if len(e.waiting)+len(e.preempted) > 0 && e.run > 0 && e.full() {
		e.blocked[e.bound] += seconds
	}
}

// full tells a queue from requests that arrived during this run.
func (e *engine) full() bool {
	return len(e.preempted) > 0 || e.waiting[0].arrived+e.Costs[Overhead] <= e.from
}
