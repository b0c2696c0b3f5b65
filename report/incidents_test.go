package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

// streamed makes a request that waits, reads its prompt in 100 ms, and then generates for 10 s.
func streamed(r *record.Request, wait time.Duration) {
	first := record.Millis(wait + 100*time.Millisecond)
	r.Runtime = record.VLLM
	r.Stream = record.Some(true)
	r.TextChunks = r.CompletionTokens
	r.TTFTMS = first
	r.LatencyMS = record.Some(first.V + 10_000)
	r.LastTokenMS = r.LatencyMS
}

// chatting is a stream every 200 s, for the first 20,000 s.
func chatting(more ...change) func(*scene) {
	return func(s *scene) {
		s.add(100, 0, 200*time.Second, func(i int, r *record.Request) {
			streamed(r, 0)
			for _, c := range more {
				c(i, r)
			}
		})
	}
}

// flood sends 40 at once to four slots at 01:00:50, and has five chats wait behind them.
func flood(more ...func(*record.Request)) func(*scene) {
	const begins = time.Hour + 50*time.Second
	alter := func(r *record.Request) {
		for _, c := range more {
			c(r)
		}
	}
	return func(s *scene) {
		s.add(40, begins, time.Millisecond, func(i int, r *record.Request) {
			streamed(r, time.Duration(i/4)*10100*time.Millisecond)
			r.Client = "evals"
			alter(r)
		})
		s.add(5, begins+time.Second, time.Second, func(i int, r *record.Request) {
			streamed(r, (100+time.Duration(i/4*11-i))*time.Second+100*time.Millisecond)
			alter(r)
		})
	}
}

func unstreamed(r *record.Request) {
	r.Stream = record.Some(false)
	r.TTFTMS = record.Opt[float64]{}
	r.LastTokenMS = record.Opt[float64]{}
	r.TextChunks = record.Opt[int64]{}
}

func givenUp(after time.Duration) func(*record.Request) {
	return func(r *record.Request) {
		unstreamed(r)
		r.Stream = record.Some(true)
		r.Outcome = record.ClientLeft
		r.LatencyMS = record.Millis(after)
		r.CompletionTokens = n(0)
	}
}

func failedWith(kind record.ErrorKind, outcome record.Outcome) func(*record.Request) {
	return func(r *record.Request) {
		unstreamed(r)
		r.Outcome = outcome
		r.ErrorKind = kind
		r.LatencyMS = record.Some(30.0)
		r.CompletionTokens = record.Opt[int64]{}
	}
}

// among changes the requests from one index up to another.
func among(from, to int, alter func(*record.Request)) change {
	return func(i int, r *record.Request) {
		if i >= from && i < to {
			alter(r)
		}
	}
}

func together(fills ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, fill := range fills {
			fill(s)
		}
	}
}

func limitOf(slots string) func(*scene) {
	return func(s *scene) { s.trait(-day, record.TraitBatchLimit, slots) }
}

// readings are the server's during the flood.
func readings(waiting int, kvUse float64) func(*scene) {
	return func(s *scene) {
		for i := range 11 {
			from := time.Hour + 50*time.Second + time.Duration(i)*record.SampleEvery
			s.ServerSample(&record.ServerSample{
				Upstream: "default",
				Span:     span(from, from+record.SampleEvery),
				Running:  n(4),
				Waiting:  n(waiting),
				KVUse:    record.Some(kvUse),
			})
		}
	}
}

func loading(took time.Duration) func(*record.Request) {
	return func(r *record.Request) {
		streamed(r, took)
		r.Runtime = record.Ollama
		r.ServerLoadMS = record.Millis(took)
	}
}

func TestWhatWentWrongOnASharedServer(t *testing.T) {
	oneClient := func(r *record.Request) { r.Client = "app" }
	oom := among(50, 60, failedWith(record.OutOfMemory, record.UpstreamError))
	roomy := func(s *scene) {
		s.up(0, day)
		s.calibrate(-day, 100, 100)
	}
	for _, c := range []struct {
		name string
		fill func(*scene)
		// kinds are all that it raises, in order, and words are in their messages.
		kinds string
		words []string
	}{
		{name: "a quiet day", fill: chatting()},
		{name: "a flood over the batch limit", fill: together(chatting(), flood(), limitOf("4")), kinds: "saturated",
			words: []string{"41 requests waited for a slot on 2026-03-02 at 01:00–01:02", "4.8% of the 105 requests from app",
				"evals filled the server", "Have evals send at most 2 at once"}},
		{name: "a flood and nothing but first tokens", fill: together(chatting(), flood()), kinds: "saturated",
			words: []string{"41 requests", "judging by first tokens", "about 4 at once", "only its metrics"}},
		{name: "an unstreamed flood", fill: together(chatting(), flood(unstreamed), limitOf("4")), kinds: "saturated",
			words: []string{"to finish", "evals filled"}},
		{name: "late first tokens on a server that says nothing waits",
			fill: together(chatting(), flood(), readings(0, 0.1))},
		{name: "a full KV cache", fill: together(chatting(), flood(oneClient), limitOf("256"), readings(20, 0.99)),
			kinds: "saturated", words: []string{"KV cache was full", "--kv-cache-dtype fp8"}},
		{name: "few running under a high limit", fill: together(chatting(), flood(oneClient), limitOf("256")),
			kinds: "saturated", words: []string{"probably full", "--max-num-seqs will not help"}},
		{name: "a limit since raised", kinds: "saturated", words: []string{"since been raised to 64"},
			fill: together(chatting(), flood(), limitOf("4"), func(s *scene) { s.trait(day, record.TraitBatchLimit, "64") })},
		{name: "a flood of tests",
			fill: together(chatting(), limitOf("4"), flood(func(r *record.Request) { r.Purpose = record.PurposeTest }))},
		{name: "a flood on idle hardware", fill: together(chatting(), flood(), roomy), kinds: "saturated"},
		{name: "idle hardware", fill: together(chatting(), roomy), kinds: "low_utilization",
			words: []string{"1% in its busiest hour", "smaller hardware"}},
		{name: "idle but for an hour", kinds: "low_utilization", words: []string{"at other times only"},
			fill: together(roomy, func(s *scene) { s.add(1200, 0, 3*time.Second, nil) })},

		{name: "a bad half hour", fill: chatting(among(50, 60, failedWith(record.AuthFailed, record.Rejected))),
			kinds: "failing_requests",
			words: []string{"10 of 100 requests from app were rejected with auth on 2026-03-02 at 02:46–03:16", "--api-key"}},
		{name: "a stray few", fill: chatting(among(50, 54, failedWith(record.OtherError, record.UpstreamError)))},
		{name: "a bad minute of a large client", kinds: "failing_requests", words: []string{"20 of 5,000", "was down"},
			fill: func(s *scene) {
				s.add(5000, 0, 3*time.Second, among(900, 920, failedWith(record.Unreachable, record.UpstreamError)))
			}},
		{name: "an outage among many small clients", kinds: "failing_requests", words: []string{"and 19 other clients"},
			fill: func(s *scene) {
				s.add(2000, 0, 3*time.Second, func(i int, r *record.Request) {
					r.Client = fmt.Sprint("c", i%100)
					among(900, 920, failedWith(record.Unreachable, record.UpstreamError))(i, r)
				})
			}},
		{name: "failures on idle hardware", fill: together(chatting(oom), roomy), kinds: "failing_requests"},
		{name: "a queue with no memory to spare", kinds: "saturated failing_requests", words: []string{"send at most 3"},
			fill: together(chatting(oom), flood(oneClient), readings(20, 0.99))},

		{name: "a frozen hour", fill: together(chatting(among(50, 68, givenUp(20*time.Minute))), limitOf("4")),
			kinds: "stalled", words: []string{"18 requests from app arrived meanwhile", "18 never got an answer"}},
		{name: "a minute's pause", fill: chatting(among(50, 51, givenUp(time.Minute)))},
		{name: "one lost request", fill: chatting(among(50, 51, givenUp(time.Hour)), among(51, 52, func(r *record.Request) {
			r.StartedAt = r.StartedAt.Add(-190 * time.Second)
		}))},
		{name: "a freeze that thawed", kinds: "stalled", fill: chatting(among(99, 100, func(r *record.Request) {
			r.LatencyMS.V += 400_000
			r.LastTokenMS = r.LatencyMS
		}))},
		{name: "a long answer", fill: chatting(among(99, 100, func(r *record.Request) {
			r.MaxTokens = n(64_000)
			r.CompletionTokens = n(8000)
			r.TextChunks = n(8000)
			r.LatencyMS.V += 400_000
			r.LastTokenMS = r.LatencyMS
		}))},
		{name: "a long prompt", fill: chatting(among(99, 100, func(r *record.Request) {
			r.PromptTokens = n(100_000)
			streamed(r, 8*time.Minute)
		}))},
		{name: "one slow load", fill: chatting(among(99, 100, loading(4*time.Minute)))},
		{name: "timeouts of a frozen server", kinds: "stalled", fill: chatting(among(50, 68, func(r *record.Request) {
			failedWith(record.OtherError, record.UpstreamError)(r)
			r.Stream = record.Some(true)
			r.LatencyMS = record.Millis(5 * time.Minute)
		}))},

		{name: "a model that is unloaded", fill: chatting(among(0, 40, loading(20*time.Second))), kinds: "cold_starts",
			words: []string{"20 s each for 40 of 100 requests", "OLLAMA_KEEP_ALIVE"}},
		{name: "a few loads", fill: chatting(among(0, 5, loading(20*time.Second)))},
		{name: "models that take turns", kinds: "cold_starts", words: []string{"OLLAMA_MAX_LOADED_MODELS=2"},
			fill: func(s *scene) {
				s.add(20, 0, time.Minute, func(i int, r *record.Request) {
					loading(20 * time.Second)(r)
					r.Model = fmt.Sprint("m", i%2)
				})
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := build(t, newDB(t, c.fill)).Findings
			kinds := strings.Join(listOf(found, func(f Finding) string { return f.Kind }), " ")
			text := strings.Join(listOf(found, func(f Finding) string { return f.Message }), "\n")
			lacks := func(words string) bool { return !strings.Contains(text, words) }
			if kinds != c.kinds || slices.ContainsFunc(c.words, lacks) {
				t.Errorf("want %q with %q, got %q:\n%s", c.kinds, c.words, kinds, text)
			}
		})
	}
}

func TestFindingsAreOrderedByWhatPeopleSuffered(t *testing.T) {
	failing := func(count int) func(*scene) {
		return func(s *scene) {
			s.add(count, day, time.Minute, every(func(r *record.Request) {
				failedWith(record.AuthFailed, record.Rejected)(r)
				r.Client = "keyless"
			}))
		}
	}
	check(t, build(t, newDB(t, together(tight(100, 20), failing(10)))),
		`{"findings.#.kind": ["cap_too_tight","failing_requests"]}`)
	check(t, build(t, newDB(t, together(tight(100, 20), failing(30)))),
		`{"findings.#.kind": ["failing_requests","cap_too_tight"]}`)
}

func TestTheTimelineOfIncidents(t *testing.T) {
	db := newDB(t, together(
		chatting(among(40, 50, failedWith(record.Unreachable, record.UpstreamError)),
			among(70, 73, givenUp(200*time.Second))),
		flood(),
		func(s *scene) {
			s.up(0, 6*time.Hour)
			s.up(7*time.Hour, 8*time.Hour)
		},
	))
	check(t, build(t, db), `{
		"incidents.#.kind": ["queueing","failing","stalling","not_recording"],
		"incidents.#.requests": [41,10,3,null],
		"incidents.1.from": "2026-03-02T02:13:20Z",
		"incidents.3.to": "2026-03-02T07:00:00Z"
	}`)
	check(t, build(t, db, func(o *Options) { o.Client = "evals" }), `{"incidents.#.requests": [36,0,null]}`)
}
