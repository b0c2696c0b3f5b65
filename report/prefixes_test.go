package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// Each test conversation's prompt starts at 10,000 tokens and grows by 1,000 a turn.
func promptOfTurn(i int) int { return 10_000 + 1000*i }

func repeating(r *record.Request, tokens int) {
	r.RepeatedShare = record.Some(float64(tokens) / float64(r.PromptTokens.V))
}

// reading streams a request whose first token comes once so many are read, at 10,000 a second.
func reading(r *record.Request, tokens int) {
	r.Stream = record.Some(true)
	r.TextChunks = r.CompletionTokens
	r.TTFTMS = record.Some(float64(tokens) / 10)
	r.LatencyMS = record.Some(r.TTFTMS.V + 2000)
	r.LastTokenMS = r.LatencyMS
}

// conversing adds one sound conversation on vLLM, a turn every 10 s, which the changes may spoil.
func conversing(turns int, changes ...change) func(*scene) {
	return func(s *scene) {
		name := fmt.Sprint("c", s.ids)
		s.add(turns, 0, 10*time.Second, func(i int, r *record.Request) {
			r.Client = "agent"
			r.Runtime = record.VLLM
			r.Conversation = name
			r.Turn = n(i + 1)
			r.PromptTokens = n(promptOfTurn(i))
			r.LatencyMS = record.Some(9500.0)
			repeating(r, min(i, 1)*promptOfTurn(i-1))
			for _, c := range changes {
				c(i, r)
			}
		})
	}
}

// breaking leaves later turns only their first 500 tokens in common.
func breaking(part record.PromptPart, at int) change {
	return func(i int, r *record.Request) {
		if i > 0 {
			r.PrefixBreak = part
			r.PrefixBreakAt = n(at)
			repeating(r, 500)
		}
	}
}

func cacheServes(_ int, r *record.Request)    { r.CachedTokens = r.RepeatedTokens() }
func cacheIsOff(_ int, r *record.Request)     { r.CachedTokens = n(0) }
func readsAll(i int, r *record.Request)       { reading(r, promptOfTurn(i)) }
func readsWhatIsNew(i int, r *record.Request) { reading(r, promptOfTurn(i)-int(r.RepeatedTokens().V)) }

func runningOn(runtime record.Runtime) change {
	return every(func(r *record.Request) { r.Runtime = runtime })
}

// searching adds long prompts that have nothing but a short start in common.
func searching(s *scene) {
	s.add(30, time.Hour, time.Minute, func(i int, r *record.Request) {
		r.Client = "search"
		r.Runtime = record.VLLM
		r.Conversation = fmt.Sprint("s", i)
		r.Turn = n(1)
		r.PromptTokens = n(15_000)
		repeating(r, 300)
		reading(r, 15_000)
	})
}

// counting has the server's counters give the 390,000 prompt tokens of 20 turns, and so many hits.
func counting(hits int) func(*scene) {
	return func(s *scene) {
		s.ServerSample(&record.ServerSample{
			Upstream: "default", Span: span(0, 200*time.Second), Prompt: n(390_000), PromptCached: n(hits),
		})
	}
}

func runningOutOfMemory(s *scene) {
	s.add(20, 2*time.Hour, 10*time.Second, every(func(r *record.Request) {
		r.Outcome = record.UpstreamError
		r.ErrorKind = record.OutOfMemory
		r.CompletionTokens = record.Opt[int64]{}
	}))
}

func reportOfAll(t *testing.T, fills ...func(*scene)) *Report {
	return build(t, newDB(t, func(s *scene) {
		for _, fill := range fills {
			fill(s)
		}
	}))
}

func TestPrefixesAndCachesAreJudged(t *testing.T) {
	t.Parallel()
	type fills = []func(*scene)
	compacts := func(i int, r *record.Request) {
		if i%10 == 9 {
			breaking(record.InHistory, 1)(i, r)
		}
	}
	tooSmall := func(i int, r *record.Request) {
		cacheIsOff(i, r)
		if i%4 == 0 {
			cacheServes(i, r)
		}
	}
	rewrites := func(_ int, r *record.Request) { r.CachedTokens = n(2000) }
	hidesThoughts := every(func(r *record.Request) {
		r.ReasoningTokens = n(100)
		r.ReasoningChars = n(0)
	})
	const broken, missed = "prefix_broken", "cache_missed"
	for _, c := range []struct {
		name, kind string
		fills      fills
		says       []string
		omits      string
	}{
		{name: "sound", fills: fills{conversing(20, cacheServes)}},
		{name: "a search app", fills: fills{searching}},
		{name: "19 turns", fills: fills{conversing(19, breaking(record.InSystem, 2048))}},
		{name: "19 turns without a cache", fills: fills{conversing(19, cacheIsOff)}},
		{name: "a compaction now and then", fills: fills{conversing(40, compacts, cacheServes)}},
		{
			name: "a counter", kind: broken, fills: fills{conversing(20, breaking(record.InSystem, 2048), cacheIsOff)},
			says: []string{"agent changed its system prompt, about 2,048 bytes in, in 19 of 19", "Move what changes"},
		},
		{
			name: "shuffled tools", kind: broken, fills: fills{conversing(20, breaking(record.InTools, 2))},
			says: []string{"its tools, from about tool 3,", "same order"},
		},
		{
			name: "a sliding history", kind: broken, fills: fills{conversing(20, breaking(record.InHistory, 1))},
			says: []string{"its history, from about message 2,", "only add"},
		},
		{
			name: "caching off", kind: missed, fills: fills{conversing(20, cacheIsOff)},
			says: []string{"19 requests", "100% of", "~361,000 tokens", "--enable-prefix-caching"},
		},
		{
			name: "a small cache", kind: missed, fills: fills{conversing(20, tooSmall, runningOn(record.LlamaCpp))},
			says: []string{"15 requests", "too few conversations", "--cache-ram"},
		},
		{
			name: "a small cache and no memory", kind: missed,
			fills: fills{conversing(20, tooSmall, runningOn(record.LlamaCpp)), runningOutOfMemory},
			says:  []string{"fewer conversations"}, omits: "--cache-ram",
		},
		{
			name: "a rewriting template", kind: missed, fills: fills{conversing(20, rewrites)},
			says: []string{"every time, so perhaps the chat template rewrites"},
		},
		{
			name: "misses by the counters", kind: missed, fills: fills{conversing(20), counting(0)},
			says: []string{"by its counters", "probably off"},
		},
		{name: "hits by the counters", fills: fills{conversing(20), counting(361_000)}},
		{
			name: "misses by first tokens", kind: missed, fills: fills{conversing(20, readsAll), searching},
			says: []string{"judging by their first tokens", "--enable-prompt-tokens-details"},
		},
		{name: "hidden thoughts", fills: fills{conversing(20, readsAll, hidesThoughts), searching}},
		{name: "hits by first tokens", fills: fills{conversing(20, readsWhatIsNew), searching}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var kinds []string
			var message string
			for _, f := range reportOfAll(t, c.fills...).Findings {
				// The turns follow each other at once, as a batch's requests would.
				if slices.Contains([]string{broken, missed, "sequential_client"}, f.Kind) {
					kinds = append(kinds, f.Kind)
					message = f.Message
				}
			}
			if got := strings.Join(kinds, ","); got != c.kind {
				t.Fatalf("found %q, want %q: %s", got, c.kind, message)
			}
			for _, words := range c.says {
				if !strings.Contains(message, words) {
					t.Errorf("%q is not in: %s", words, message)
				}
			}
			if c.omits != "" && strings.Contains(message, c.omits) {
				t.Errorf("%q is in: %s", c.omits, message)
			}
		})
	}
}

func TestWhatABrokenPrefixCosts(t *testing.T) {
	// The 19 turns before held 10,000 to 28,000 tokens, or 361,000. Less 19 × 500 that is 351,500, or 35.15 s.
	r := reportOfAll(t, conversing(20, breaking(record.InSystem, 2048), readsWhatIsNew))
	const found = `findings.#(kind==\"prefix_broken\")`
	check(t, r, strings.ReplaceAll(`{"F.requests":19,"F.client":"agent","F.severity":"medium",
		"F.evidence.reread_tokens":351500,"F.evidence.reread_share":0.974,"F.evidence.break_at":2048}`, "F", found))
	for _, key := range []string{"waiting_s", "server_s"} {
		if got := r.Findings[0].Evidence[key].V; got < 35 || got > 35.3 {
			t.Errorf("%s is %v, want 35.15", key, got)
		}
	}
}

func TestAQueueOfRereadPromptsSaysSo(t *testing.T) {
	const caveat = "first stop the rereading"
	rereads := func(r *record.Request) {
		r.Conversation = r.ID
		r.Turn = n(9)
		r.PromptTokens = n(1000)
		breaking(record.InSystem, 0)(1, r)
		repeating(r, 0)
	}
	says := func(r *Report) bool {
		i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Kind == "saturated" })
		if i < 0 {
			t.Fatalf("no queue among %v", r.Findings)
		}
		return strings.Contains(r.Findings[i].Message, caveat)
	}
	watched := func(s *scene) {
		s.up(0, 6*time.Hour)
		s.trait(0, record.TraitBatchLimit, "4")
	}
	if !says(reportOfAll(t, watched, chatting(), flood(rereads))) {
		t.Error("a queue of broken turns is not put down to them")
	}
	if says(reportOfAll(t, watched, chatting(), flood(), conversing(20, breaking(record.InSystem, 0)))) {
		t.Error("a queue is put down to broken turns at another hour")
	}
}

func TestAnUncheckedCacheNamesItsFlag(t *testing.T) {
	gapOf := func(changes ...change) string {
		for _, gap := range reportOfAll(t, conversing(20, changes...)).NotMeasured {
			if gap.Kind == "prefix_cache" {
				return gap.Message
			}
		}
		return ""
	}
	if gap := gapOf(); !strings.Contains(gap, "19 prompts") || !strings.Contains(gap, "-prompt-tokens-details") {
		t.Errorf("with silent replies: %q", gap)
	}
	if gap := gapOf(cacheServes); gap != "" {
		t.Errorf("with replies that tell: %q", gap)
	}
}

func TestEachClientsConversationsAreDescribed(t *testing.T) {
	db := newDB(t, func(s *scene) {
		for _, turns := range []int{3, 5, 20} {
			conversing(turns, cacheServes)(s)
		}
		searching(s)
	})
	// Of 33,000 + 60,000 + 390,000 tokens, 21,000 + 46,000 + 361,000 were repeats.
	check(t, build(t, db), `{"prefix_cache":[{"upstream":"default","client":"agent","requests":28,`+
		`"repeated_share":0.886,"cached_share":0.886,"conversations":3,"median_turns":5,"most_turns":20,`+
		`"broken_turns":0,"growth_tokens":1000,"longest_prompt":29000,"window_share":0.111}]}`)
	only := func(name string) *Report { return build(t, db, func(o *Options) { o.Conversation = name }) }
	check(t, only("c3"), `{"totals.requests":5,"prefix_cache.0.most_turns":5,"filter.conversation":"c3"}`)
	check(t, only("s1"), `{"totals.requests":1,"prefix_cache":[]}`)
	check(t, only("c"), `{"totals.requests":0,"not_measured.0.kind":"filter"}`)
}

func TestAForecastOfAgentsWhoseHitsAreUnreported(t *testing.T) {
	t.Parallel()
	tr := newTrial()
	agent := &tr.clients[0]
	agent.Schedule.PerHour = 30
	agent.Turns = 25
	agent.Pause = simulation.Length{Median: 500, Spread: 0.5}
	agent.Prompt = simulation.Length{Median: 4000, Spread: 0.4}
	agent.Growth = simulation.Length{Median: 400, Spread: 0.6}
	agent.Say.Median = 200
	medianLatency := func() Estimate {
		o := outlookOf(t, tr.history(), onlyAt(3))
		if o.Doubt != "" {
			t.Fatalf("%s, with an error of %v", o.Doubt, o.FitError)
		}
		return o.Scenarios[len(o.Scenarios)-1].LatencyMS.P50
	}
	untold := medianLatency()
	tr.server.Shows.CachedTokens = true
	if told := medianLatency(); math.Abs(untold.Value.V/told.Value.V-1) > 0.01 {
		t.Errorf("the median is %v, but %v where the replies give their hits", untold.Value.V, told.Value.V)
	}
	// Sixty conversations leave much to chance, which the range is for.
	if truly := trueLatency(tr.run(3), 0.5); truly < untold.Low.V || truly > untold.High.V {
		t.Errorf("the median is truly %.0f, outside %+v", truly, untold)
	}
}
