package perf

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"slices"
)

// A Server is a model with its limits.
type Server struct {
	Model
	// Slots is the batch limit, and KV the tokens that the cache holds. 0 means no limit.
	Slots int
	KV    float64
	// SlotsAtLeast is set if Slots is only the most that it was seen to run.
	SlotsAtLeast bool
	// Replicas share the requests, each going to the one with the fewest. 0 means 1.
	Replicas int

	// seen is the load past which a replay is marked.
	seen Load
}

// A Bound is what keeps a server from taking more.
type Bound int

// The bounds.
const (
	ByDecode Bound = iota
	ByPrefill
	BySlots
	ByKVCache
	// ByTarget is for a target that even a lone request misses.
	ByTarget
	bounds
)

func (b Bound) String() string {
	return [...]string{"decode", "prefill", "batch_limit", "kv_cache", "target"}[b]
}

// An arrival is a job that is due.
type arrival struct {
	at    float64
	index int
}

// arrivals are a heap, the earliest first.
type arrivals []arrival

func (a arrivals) Len() int           { return len(a) }
func (a arrivals) Less(i, j int) bool { return a[i].at < a[j].at }
func (a arrivals) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }

func (a *arrivals) Push(x any) {
	next, _ := x.(arrival)
	*a = append(*a, next)
}

func (a *arrivals) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// An outcome is what became of a workload.
type outcome struct {
	// These are of the jobs that count, in order of size.
	latencies, firstTokens []float64
	// backlog is the share of the jobs that had not begun when the last that waits for no other arrived.
	backlog float64
	tally
}

// replay takes jobs in order of arrival, but for those that follow another. It stops short once ctx ends.
func (s *Server) replay(ctx context.Context, jobs []Job) *outcome {
	out := &outcome{}
	var followers arrivals
	done := func(t *task, at float64) {
		if t.job.Counts {
			out.latencies = append(out.latencies, at-t.arrived)
			out.firstTokens = append(out.firstTokens, t.firstToken-t.arrived)
		}
		if next := t.job.next; next > 0 {
			heap.Push(&followers, arrival{at: at + jobs[t.index+next].pause, index: t.index + next})
		}
	}
	engines := make([]*engine, max(s.Replicas, 1))
	for i := range engines {
		engines[i] = &engine{Server: s, done: done, until: math.Inf(1)}
	}
	heads := headsOf(jobs)
	tasks := make([]task, len(jobs))
	for events := 0; events%1024 != 0 || ctx.Err() == nil; events++ {
		due := arrival{at: math.Inf(1)}
		fromHeads := len(heads) > 0 && (len(followers) == 0 || heads[0].at <= followers[0].at)
		if fromHeads {
			due = heads[0]
		} else if len(followers) > 0 {
			due = followers[0]
		}
		now := due.at + s.Costs[Overhead]
		if first := leastBy(engines, func(e *engine) float64 { return e.until }); first.until < now {
			first.finish()
			continue
		}
		if math.IsInf(now, 1) {
			break
		}
		tasks[due.index] = task{job: &jobs[due.index], index: due.index, arrived: due.at}
		leastBy(engines, func(e *engine) float64 { return float64(e.inFlight()) }).accept(&tasks[due.index], now)
		if !fromHeads {
			heap.Pop(&followers)
			continue
		}
		heads = heads[1:]
		if len(heads) == 0 {
			out.backlog = backlogOf(engines) / float64(len(jobs))
		}
	}
	out.sum(engines)
	return out
}

func headsOf(jobs []Job) (heads arrivals) {
	for i := range jobs {
		if !jobs[i].follows {
			heads = append(heads, arrival{at: jobs[i].At, index: i})
		}
	}
	slices.SortFunc(heads, func(a, b arrival) int { return cmp.Or(cmp.Compare(a.at, b.at), a.index-b.index) })
	return heads
}

func leastBy(engines []*engine, of func(*engine) float64) *engine {
	least := engines[0]
	for _, e := range engines[1:] {
		if of(e) < of(least) {
			least = e
		}
	}
	return least
}

// backlogOf leaves out the one that has just arrived.
func backlogOf(engines []*engine) float64 {
	waiting := -1
	for _, e := range engines {
		waiting += e.inFlight() - len(e.batch)
	}
	return float64(waiting)
}

func (out *outcome) sum(engines []*engine) {
	slices.Sort(out.latencies)
	slices.Sort(out.firstTokens)
	for _, e := range engines {
		for bound, seconds := range e.blocked {
			out.blocked[bound] += seconds
		}
		out.busy += e.busy
		out.running += e.running
		out.held += e.held
		out.prompts += e.prompts
		out.beyond += e.beyond
	}
}

// load is the mean while an engine worked.
func (out *outcome) load() Load {
	busy := max(out.busy, math.SmallestNonzeroFloat64)
	return Load{Running: out.running / busy, Context: out.held / busy, Reading: out.prompts / busy}
}

// bound is what the requests mostly waited for.
func (out *outcome) bound(m *Model) Bound {
	const often = 0.02
	switch {
	case m.Costs[PerPromptToken]*out.load().Reading > 0.5:
		return ByPrefill
	case out.blocked[ByKVCache] > max(out.blocked[BySlots], often*out.busy):
		return ByKVCache
	case out.blocked[BySlots] > often*out.busy:
		return BySlots
	}
	return ByDecode
}
