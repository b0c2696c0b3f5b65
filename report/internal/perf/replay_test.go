package perf

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func plainJob(at, prompt, output float64) Job {
	return Job{At: at, Prompt: prompt, Context: prompt, Output: output, Counts: true, Grows: true}
}

func within(got, want, share float64) bool { return math.Abs(got-want) <= share*math.Abs(want) }

func TestReplaysWorkedByHand(t *testing.T) {
	flat := Model{Costs: Costs{PerStep: 1}, Budget: 1000}
	reads := Model{Costs: Costs{PerStep: 1, PerPromptToken: 0.01}, Budget: 100}
	follower := plainJob(0, 1, 2)
	follower.follows = true
	follower.pause = 5
	leader := plainJob(0, 1, 3)
	leader.next = 1
	for _, c := range []struct {
		name                   string
		server                 Server
		jobs                   []Job
		firstTokens, latencies []float64
	}{
		{
			name:        "the first token comes with the prompt's step",
			server:      Server{Model: Model{Costs: Costs{PerStep: 1, Overhead: 0.5}, Budget: 1000}},
			jobs:        []Job{plainJob(7, 10, 4)},
			firstTokens: []float64{1.5},
			latencies:   []float64{4.5},
		},
		{
			name:        "a step grows with the context: 1, then 1+11, then 1+12",
			server:      Server{Model: Model{Costs: Costs{PerStep: 1, PerContextToken: 1}, Budget: 1000}},
			jobs:        []Job{plainJob(0, 10, 3)},
			firstTokens: []float64{1},
			latencies:   []float64{26},
		},
		{
			name:        "a newcomer waits out the step under way, and then lengthens the steps",
			server:      Server{Model: Model{Costs: Costs{PerStep: 1, PerRequest: 1}, Budget: 1000}},
			jobs:        []Job{plainJob(0, 1, 5), plainJob(2, 1, 2)},
			firstTokens: []float64{1, 3},
			latencies:   []float64{6, 10},
		},
		{
			name:        "one slot is taken in turn",
			server:      Server{Model: flat, Slots: 1},
			jobs:        []Job{plainJob(0, 1, 3), plainJob(0, 1, 3), plainJob(0, 1, 3)},
			firstTokens: []float64{1, 4, 7},
			latencies:   []float64{3, 6, 9},
		},
		{
			name:        "replicas share them",
			server:      Server{Model: flat, Slots: 1, Replicas: 2},
			jobs:        []Job{plainJob(0, 1, 3), plainJob(0, 1, 3), plainJob(0, 1, 3)},
			firstTokens: []float64{1, 1, 4},
			latencies:   []float64{3, 3, 6},
		},
		{
			name:        "a long prompt is read in chunks of the budget",
			server:      Server{Model: reads},
			jobs:        []Job{plainJob(0, 250, 1)},
			firstTokens: []float64{5.5},
			latencies:   []float64{5.5},
		},
		{
			name:        "a stream takes a token of each step's budget, and is held up by the rest",
			server:      Server{Model: reads},
			jobs:        []Job{plainJob(0, 100, 3), plainJob(1, 198, 1)},
			firstTokens: []float64{2, 4.98},
			latencies:   []float64{4.98, 5.98},
		},
		{
			name:        "preparing a prompt holds up no other",
			server:      Server{Model: Model{Costs: Costs{PerStep: 1, PerPreparedToken: 0.01}, Budget: 1000}},
			jobs:        []Job{plainJob(0, 0, 10), plainJob(2, 250, 1)},
			firstTokens: []float64{1, 4},
			latencies:   []float64{4, 10},
		},
		{
			name:        "a prompt that the cache cannot take waits, though there are slots",
			server:      Server{Model: flat, Slots: 8, KV: 150},
			jobs:        []Job{plainJob(0, 100, 5), plainJob(0, 100, 5)},
			firstTokens: []float64{1, 6},
			latencies:   []float64{5, 10},
		},
		{
			// At 11 they hold 21 and 20. The later has 10 tokens then, and makes the other 10 from 20 on.
			name:        "the later of two that outgrow the cache is set aside, and keeps its first token",
			server:      Server{Model: flat, KV: 42},
			jobs:        []Job{plainJob(0, 10, 20), plainJob(0.5, 10, 20)},
			firstTokens: []float64{1, 1.5},
			latencies:   []float64{20, 29.5},
		},
		{
			name:        "one that is larger than the cache still runs",
			server:      Server{Model: flat, KV: 10},
			jobs:        []Job{plainJob(0, 100, 5)},
			firstTokens: []float64{1},
			latencies:   []float64{5},
		},
		{
			name:        "a follower is sent a pause after the end, at 8, and finds the slot taken until 10",
			server:      Server{Model: flat, Slots: 1},
			jobs:        []Job{leader, follower, plainJob(6, 1, 4)},
			firstTokens: []float64{1, 1, 3},
			latencies:   []float64{3, 4, 4},
		},
	} {
		out := c.server.replay(t.Context(), c.jobs)
		same := func(a, b float64) bool { return within(a, b, 1e-9) }
		if !slices.EqualFunc(out.firstTokens, c.firstTokens, same) || !slices.EqualFunc(out.latencies, c.latencies, same) {
			t.Errorf("%s: first tokens %v and latencies %v, want %v and %v",
				c.name, out.firstTokens, out.latencies, c.firstTokens, c.latencies)
		}
	}
}

// Random servers include those whose steps cost nothing, and random jobs those of no length.
func TestEveryJobEndsAndNoLimitIsPassed(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		orZero := func(most float64) float64 { return most * random.Float64() * float64(min(random.IntN(4), 1)) }
		server := Server{Slots: random.IntN(6), KV: math.Round(orZero(3000)), Replicas: random.IntN(3)}
		server.Budget = math.Round(orZero(500))
		server.Costs = Costs{orZero(0.02), orZero(0.002), orZero(1e-6), orZero(1e-4), orZero(0.1), orZero(1e-4)}
		jobs := make([]Job, random.IntN(40))
		var at, prompts float64
		for i := range jobs {
			at += orZero(1)
			jobs[i] = plainJob(at, math.Round(orZero(1000)), math.Round(orZero(300)))
			prompts += jobs[i].Prompt
		}
		out := server.replay(t.Context(), jobs)
		if len(out.latencies) != len(jobs) || out.prompts < prompts {
			t.Fatalf("seed %d: %d of %d ended, and %v of %v were read",
				seed, len(out.latencies), len(jobs), out.prompts, prompts)
		}
		for i, latency := range out.latencies {
			ordered := out.firstTokens[i] >= server.Costs[Overhead]-1e-9 && latency >= out.firstTokens[i]
			if !ordered || math.IsInf(latency, 0) {
				t.Fatalf("seed %d: a first token of %v, and a latency of %v", seed, out.firstTokens[i], latency)
			}
		}
		if server.Slots > 0 && out.load().Running > float64(server.Slots)+1e-9 {
			t.Fatalf("seed %d: %v ran in %d slots", seed, out.load().Running, server.Slots)
		}
	}
}

func poissonJobs(seed uint64, count int, perSecond float64) []Job {
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := make([]Job, count)
	var at float64
	for i := range jobs {
		at += random.ExpFloat64() / perSecond
		jobs[i] = plainJob(at, 100, 100)
		jobs[i].Latency = 1
	}
	return jobs
}

// With random arrivals and one slot that is busy half of the time, the mean wait is half a job's time.
func TestScaledArrivalsQueueAsTheoryHasIt(t *testing.T) {
	server := Server{Model: Model{Costs: Costs{PerStep: 0.01}, Budget: 1000}, Slots: 1}
	out := server.replay(t.Context(), NewWorkload(poissonJobs(1, 4000, 0.2)).scaled(2.5))
	var mean float64
	for _, latency := range out.latencies {
		mean += latency / float64(len(out.latencies))
	}
	if !within(mean, 1.5, 0.05) {
		t.Errorf("the mean latency is %v", mean)
	}
}

func TestAScaleAppliesToTheJobsThatGrow(t *testing.T) {
	jobs := poissonJobs(1, 1000, 1)
	for i := range 400 {
		jobs[2*i].Grows = false
	}
	w := NewWorkload(jobs)
	for scale, want := range map[float64]int{0.01: 406, 0.5: 700, 1: 1000, 2.25: 1750} {
		if got := len(w.scaled(scale)); got != want {
			t.Errorf("at %v there are %d, want %d", scale, got, want)
		}
	}
}

func TestARushStaysARush(t *testing.T) {
	jobs := poissonJobs(1, 60, 0.1)
	for i := range 100 {
		job := plainJob(300+float64(i)/100, 100, 100)
		job.Latency = 5
		jobs = append(jobs, job)
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.At, b.At) })
	rushing := slices.DeleteFunc(NewWorkload(jobs).scaled(3), func(j Job) bool { return j.At < 299 || j.At > 302 })
	if len(rushing) < 300 || len(rushing) > 306 {
		t.Errorf("%d came in the rush", len(rushing))
	}
}

func TestAClientThatWaitsOnItsAnswersCannotOverload(t *testing.T) {
	jobs := make([]Job, 200)
	for i := range jobs {
		jobs[i] = plainJob(1.01*float64(i), 100, 100)
		jobs[i].Latency = 1
	}
	server := Server{Model: Model{Costs: Costs{PerStep: 0.01}, Budget: 1000}, Slots: 1}
	out := server.replay(t.Context(), NewWorkload(jobs).scaled(4))
	if slowest := slices.Max(out.latencies); out.overloaded() || !within(slowest, 4, 0.02) {
		t.Errorf("four such clients wait up to %v, and overloaded is %v", slowest, out.overloaded())
	}
}

// The pauses are long and uneven, and the conversations overlap, so nothing but their ids shows who waits on whom.
func TestATurnWaitsForTheOneBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var jobs []Job
	for i, first := range poissonJobs(1, 200, 0.1) {
		turn := first
		turn.Conversation = i + 1
		for range 3 {
			jobs = append(jobs, turn)
			turn.At += turn.Latency + 20*random.Float64()
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.At, b.At) })
	scaled := NewWorkload(jobs).scaled(2)
	followers := 0
	for i, job := range scaled {
		if !job.follows {
			continue
		}
		followers++
		if before := scaled[i-1]; before.Conversation != job.Conversation {
			t.Fatalf("a turn of conversation %d waits for one of %d", job.Conversation, before.Conversation)
		}
	}
	if followers != 2*200*2 {
		t.Errorf("%d turns wait for another", followers)
	}
}

func TestSampledJobsComeFromAllOfThePeriod(t *testing.T) {
	w := NewWorkload(poissonJobs(1, 10_000, 0.1))
	kept := w.sampled(2000).jobs
	if length := kept[len(kept)-1].At - kept[0].At; !within(float64(len(kept)), 2000, 0.25) || length < 70_000 {
		t.Errorf("%d were kept, over %v s", len(kept), length)
	}
	if kept := len(w.sampled(20).jobs); kept != 20 {
		t.Errorf("%d were kept, where an hour is too much", kept)
	}
}

func TestAReplayStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	server := Server{Model: Model{Costs: Costs{PerStep: 0.01}, Budget: 1000}}
	if ended := len(server.replay(ctx, poissonJobs(1, 100, 1)).latencies); ended > 0 {
		t.Errorf("%d ended", ended)
	}
}
