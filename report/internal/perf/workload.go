package perf

import (
	"math"
	"math/rand/v2"
	"slices"
)

// A Job is one request to replay.
type Job struct {
	At float64
	// Prompt is the tokens to read, and Context those with the cached ones.
	Prompt, Context, Output float64
	// Sender tells apart those who may wait on their own answers.
	Sender int
	// Conversation tells apart those whose turns are known to wait on each other. It is 0 for none.
	Conversation int
	// Latency and FirstToken are what it really met. FirstToken is 0 if it was not seen.
	Latency, FirstToken float64
	// Counts is set if its times are among the results. Grows is set if a scale applies to it.
	Counts, Grows bool
	// Untimed is set if it comes from a trace without timings, where nothing shows that it waited on another.
	Untimed bool

	// One that follows is sent a pause after another's end. next is how far on its own follower is, or 0.
	follows bool
	pause   float64
	next    int
	// loops is set if its sender starts new work only when some has ended.
	loops bool
}

// A Workload is jobs in order of arrival.
type Workload struct {
	jobs []Job
	// steady has the index at which each stretch of a steady rate starts.
	steady []int
}

// NewWorkload takes jobs in order of arrival, and keeps them.
func NewWorkload(jobs []Job) *Workload {
	chain(jobs)
	w := &Workload{jobs: jobs}
	// A rate that changes slowly is steady for a while.
	const longest = 900
	for from := 0; from < len(jobs); {
		to := from
		for to < len(jobs) && jobs[to].At < jobs[from].At+longest {
			to++
		}
		w.split(from, to)
		from = to
	}
	return w
}

// split cuts the jobs wherever arrivals at two rates are far likelier than at one.
func (w *Workload) split(from, to int) {
	const surely = 10
	likelihood := func(from, to int) float64 {
		gaps := float64(to - from - 1)
		if gaps == 0 {
			return 0
		}
		return gaps * (math.Log(gaps/max(w.jobs[to-1].At-w.jobs[from].At, 1e-3*gaps)) - 1)
	}
	at := 0
	whole := likelihood(from, to)
	// The gap at a cut belongs to neither side, so it is credited at the rate of the whole.
	best := whole + surely - whole/float64(max(to-from-1, 1))
	for i := from + 1; i < to; i++ {
		if parts := likelihood(from, i) + likelihood(i, to); parts > best {
			at = i
			best = parts
		}
	}
	if at == 0 {
		w.steady = append(w.steady, from)
		return
	}
	w.split(from, at)
	w.split(at, to)
}

// scaled returns so many times the jobs that grow. Each copy of a steady stretch is turned about in
// it by another amount, so a rush stays a rush, and chance clusters do not pile on each other.
func (w *Workload) scaled(scale float64) []Job { return w.scaledBy(scale, 1) }

// scaledBy turns the copies about as a seed has it.
func (w *Workload) scaledBy(scale float64, seed uint64) []Job {
	random := rand.New(rand.NewPCG(seed, 1))
	jobs := make([]Job, 0, int(float64(len(w.jobs))*max(scale, 1)*1.05))
	for layer := 0; layer == 0 || float64(layer) < scale; layer++ {
		// A part of a layer takes evenly from the jobs.
		share := min(scale-float64(layer), 1)
		owed := 0.5
		for i, from := range w.steady {
			stretch := w.jobs[from:]
			if i+1 < len(w.steady) {
				stretch = w.jobs[from:w.steady[i+1]]
			}
			turn := random.Float64()
			for j := range stretch {
				head := &stretch[j]
				if head.follows {
					continue
				}
				wanted := layer == 0
				if head.Grows {
					owed += share
					wanted = owed >= 1
					owed -= math.Floor(owed)
				}
				if wanted {
					jobs = w.appendChain(jobs, from+j, moved(head, stretch, layer, turn))
				}
			}
		}
	}
	return jobs
}

// moved is when a copy of a job arrives. One more client that waits on its answers works beside the first.
func moved(job *Job, stretch []Job, layer int, turn float64) float64 {
	start := stretch[0].At
	length := (stretch[len(stretch)-1].At - start) * float64(len(stretch)) / float64(max(len(stretch)-1, 1))
	switch {
	case layer == 0:
		return job.At
	case job.loops && job.next > 0 || length == 0:
		return job.At + turn*job.Latency
	}
	return start + math.Mod(job.At-start+turn*length, length)
}

func (w *Workload) appendChain(jobs []Job, index int, at float64) []Job {
	for {
		job := w.jobs[index]
		index += job.next
		job.At = at
		job.next = min(job.next, 1)
		jobs = append(jobs, job)
		if job.next == 0 {
			return jobs
		}
	}
}

// sampled returns about so many jobs, in whole hours taken evenly, so that a rush keeps its length.
func (w *Workload) sampled(count int) *Workload {
	if len(w.jobs) <= count {
		return w
	}
	const hour = 3600
	share := float64(count) / float64(len(w.jobs))
	owed := 0.5
	var kept []Job
	for rest := w.jobs; len(rest) > 0; {
		length := slices.IndexFunc(rest, func(j Job) bool { return j.At >= rest[0].At+hour })
		if length < 0 {
			length = len(rest)
		}
		owed += share
		if owed >= 1 {
			owed--
			kept = append(kept, rest[:length]...)
		}
		rest = rest[length:]
	}
	if len(kept) < count/4 {
		return w.densest(count)
	}
	return NewWorkload(kept).densest(count + count/2)
}

// Counted is how many of the jobs have their times among the results.
func (w *Workload) Counted() (count int) {
	for i := range w.jobs {
		if w.jobs[i].Counts {
			count++
		}
	}
	return count
}

// AtOnce is about the most streams that were ever past their first token together, and the most jobs in flight.
func (w *Workload) AtOnce() (streaming, inFlight int) {
	var streams, all [][2]float64
	for _, j := range w.jobs {
		// One's last bytes may still be on their way when the next begins.
		end := j.At + j.Latency - min(0.05, j.Latency/10)
		all = append(all, [2]float64{j.At, end})
		if j.FirstToken > 0 && j.At+j.FirstToken < end {
			streams = append(streams, [2]float64{j.At + j.FirstToken, end})
		}
	}
	return mostOverlapping(streams), mostOverlapping(all)
}

func mostOverlapping(spans [][2]float64) (most int) {
	ends := sorted(spans, func(s *[2]float64) float64 { return s[1] })
	for started, at := range sorted(spans, func(s *[2]float64) float64 { return s[0] }) {
		ended, _ := slices.BinarySearch(ends, at)
		most = max(most, started+1-ended)
	}
	return most
}

// densest returns at most so many jobs in a row: those that came closest together.
func (w *Workload) densest(count int) *Workload {
	if len(w.jobs) <= count {
		return w
	}
	best := 0
	length := func(from int) float64 { return w.jobs[from+count-1].At - w.jobs[from].At }
	for from := range len(w.jobs) - count + 1 {
		if length(from) < length(best) {
			best = from
		}
	}
	return NewWorkload(slices.Clone(w.jobs[best : best+count]))
}
