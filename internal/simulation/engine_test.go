package simulation

import (
	"math"
	"reflect"
	"testing"
	"time"

	"tacho/store/record"
)

const ms = time.Millisecond

// plainServer takes 10 ms a step, and 100 ms to read 1,000 tokens.
func plainServer(slots int) *Server {
	return &Server{Upstream: "u", Model: "m", Slots: slots, Step: 10 * ms, PrefillSpeed: 10_000}
}

// once sends so many requests of 1,000 tokens in and 101 out.
func once(at time.Duration, count int) *Client {
	return &Client{
		Name:     "c",
		Stream:   true,
		Prompt:   Length{Median: 1000},
		Say:      Length{Median: 101},
		Schedule: Schedule{During: Stretch{From: at, To: at + 1}, Every: Day, Burst: count},
	}
}

func near(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > ms/10 {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestALoneRequestTakesItsPromptAndItsSteps(t *testing.T) {
	r := plainServer(1).Serve(1, time.Minute, once(0, 1)).Replies[0]
	near(t, "first token", r.FirstToken, intake+110*ms)
	near(t, "decoding", r.Ended-r.FirstToken, time.Second)
	if r.Tokens != 101 || r.Queued != 0 || r.Outcome != record.OK {
		t.Errorf("%+v", r)
	}
}

func TestRequestsWaitForASlotOrForTheCache(t *testing.T) {
	smallCache := plainServer(8)
	smallCache.KVTokens = 2000
	for _, s := range []*Server{plainServer(1), smallCache} {
		replies := s.Serve(1, time.Minute, once(0, 3)).Replies
		near(t, "the second's wait", replies[1].Queued, 1100*ms)
		near(t, "the third's wait", replies[2].Queued, 2200*ms)
	}
}

func TestAPromptTakesTimeFromDecodingUnlessItIsCached(t *testing.T) {
	long := once(500*ms, 1)
	long.Prompt.Median = 20_000
	first := plainServer(2).Serve(1, time.Minute, once(0, 1), long).Replies[0]
	near(t, "decoding beside a prompt", first.Ended-first.FirstToken, 3*time.Second)
	long.SharedPrefix = 10_000
	first = plainServer(2).Serve(1, time.Minute, once(0, 1), long).Replies[0]
	near(t, "decoding beside a half-cached prompt", first.Ended-first.FirstToken, 2*time.Second)
}

func TestStepsLengthenWithTheBatchTheContextAndASlowdown(t *testing.T) {
	s := plainServer(1)
	s.StepPerRequest = 2 * ms
	s.StepPerContext = 4 * ms
	s.SpeedChanges = []SpeedChange{{At: time.Minute, Factor: 0.5}}
	replies := s.Serve(1, time.Hour, once(0, 1), once(time.Minute, 1)).Replies
	near(t, "decoding", replies[0].Ended-replies[0].FirstToken, 1620*ms)
	near(t, "slowed decoding", replies[1].Ended-replies[1].FirstToken, 3240*ms)
}

func TestLoadingAndFreezesAreNoQueue(t *testing.T) {
	s := plainServer(1)
	s.LoadTime = 20 * time.Second
	s.KeepAlive = 5 * time.Minute
	s.Freezes = []Stretch{{From: 2 * time.Minute, To: 4 * time.Minute}}
	impatient := once(2*time.Minute-500*ms, 1)
	impatient.Timeout = 10 * time.Second
	run := s.Serve(1, time.Hour, once(0, 1), impatient, once(3*time.Minute, 1), once(30*time.Minute, 1))
	for i, loading := range []time.Duration{s.LoadTime, 0, 0, s.LoadTime} {
		near(t, "loading", run.Replies[i].Loading, loading)
		near(t, "queueing", run.Replies[i].Queued, 0)
	}
	near(t, "the last token before the freeze", run.Replies[1].LastToken, 2*time.Minute)
	near(t, "the first token after it", run.Replies[2].FirstToken, 4*time.Minute+110*ms)
}

func TestAnOutageBreaksStreamsAndRefusesTheRest(t *testing.T) {
	s := plainServer(1)
	s.Outages = []Stretch{{From: 500 * ms, To: time.Minute}}
	records := Record(time.Unix(0, 0), s.Serve(1, time.Hour, once(0, 2), once(time.Second, 1))).Records
	for i, want := range []record.ErrorKind{record.OtherError, record.Unreachable, record.Unreachable} {
		if r := records[i]; r.ErrorKind != want || r.ForwardedMS.Known != (i < 2) {
			t.Errorf("request %d: %+v", i, r)
		}
	}
}

func randomArrivals(perHour float64, length time.Duration) *Client {
	c := once(0, 1)
	c.Schedule = Schedule{During: Stretch{To: length}, PerHour: perHour}
	return c
}

// With one slot and a fixed service time, the mean wait is known: Pollaczek and Khinchine's formula.
func TestTheMeanWaitIsThatOfQueueingTheory(t *testing.T) {
	const service, load = 1.11, 0.6
	replies := plainServer(1).Serve(1, Day, randomArrivals(load/service*3600, Day)).Replies
	var waited time.Duration
	for _, r := range replies {
		waited += r.Queued
	}
	got := waited.Seconds() / float64(len(replies))
	if want := load * service / (2 * (1 - load)); math.Abs(got/want-1) > 0.05 {
		t.Errorf("the mean wait is %.3f s, want %.3f s", got, want)
	}
}

func TestSamplesCountEveryTokenAndASeedRepeats(t *testing.T) {
	s := plainServer(4)
	s.Noise = 0.1
	s.Shows.Samples = true
	c := randomArrivals(2000, time.Hour)
	c.Say.Spread = 1
	c.Cancels = 0.1
	run := func(seed uint64) *History { return Record(time.Unix(0, 0), s.Serve(seed, 2*time.Hour, c)) }
	h := run(1)
	var recorded, sampled int64
	for _, r := range h.Records {
		recorded += r.CompletionTokens.V
	}
	for _, sample := range h.Samples {
		sampled += sample.Generated.V
	}
	// A request that is cancelled has had a part of its next token.
	if extra := sampled - recorded; extra < 0 || extra > int64(len(h.Records)/10) {
		t.Errorf("the samples have %d tokens, and the records %d", sampled, recorded)
	}
	if !reflect.DeepEqual(h.Records, run(1).Records) || reflect.DeepEqual(h.Records, run(2).Records) {
		t.Error("the records do not follow from the seed")
	}
}
