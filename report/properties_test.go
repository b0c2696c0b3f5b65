package report

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/record"
)

// anyRequest makes up a request that starts within length.
func anyRequest(random *rand.Rand, length time.Duration, clients int) change {
	return func(_ int, r *record.Request) {
		r.StartedAt = r.StartedAt.Add(time.Duration(random.Int64N(length.Microseconds())) * time.Microsecond)
		r.Client, r.Model = fmt.Sprint("client-", random.IntN(clients)), fmt.Sprint("m", random.IntN(2))
		tokens := 1 + random.IntN(900)
		r.LatencyMS, r.CompletionTokens, r.ReasoningTokens = record.Some(float64(1+random.IntN(90_000))), n(tokens), n(random.IntN(tokens))
		r.PromptTokens, r.TTFTMS = n(random.IntN(5000)), record.Some(random.Float64())
		switch random.IntN(20) {
		case 0:
			r.Outcome, r.Truncated = record.ClientLeft, record.Opt[bool]{}
		case 1:
			r.CompletionTokens, r.ReasoningTokens = record.Opt[int64]{}, record.Opt[int64]{}
		case 2:
			r.MaxTokens, r.Truncated, r.TruncatedBy = n(tokens+20), record.Some(true), record.ByRequestCap
		}
	}
}

func eachSeed(t *testing.T, test func(t *testing.T, random *rand.Rand, requests []record.Request)) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			requests := make([]record.Request, 30+random.IntN(400))
			for i := range requests {
				requests[i] = *ordinaryRequest(i+1, 0)
				anyRequest(random, time.Hour, 3)(i, &requests[i])
			}
			test(t, random, requests)
		})
	}
}

func stored(t testing.TB, requests []record.Request) *store.DB {
	return newDB(t, func(s *scene) {
		s.up(10*time.Minute, 30*time.Minute)
		s.calibrate(-day, 20, 38, 70)
		for i := range requests {
			s.Request(&requests[i])
		}
	})
}

func TestAdjoiningPeriodsAddUp(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand, requests []record.Request) {
		db, edge := stored(t, requests), time.Duration(random.Int64N(3600))*time.Second+time.Second
		var counted int64
		var sharedOut, observed float64
		for i, s := range []record.Span{span(0, edge), span(edge, day), span(0, day)} {
			r, sign := build(t, db, func(o *Options) { o.Span = s }), []int64{1, 1, -1}[i]
			counted += sign * r.Totals.CompletionTokens.V
			for _, u := range r.Utilization {
				sharedOut, observed = sharedOut+float64(sign)*u.machine.Use.Tokens, observed+float64(sign)*u.ObservedS
				if u.machine.Levels[0] < 0 || u.Busy.V > 1 || u.ObservedS > s.Duration().Seconds() {
					t.Errorf("busy %v of %v s", u.Busy, u.ObservedS)
				}
			}
		}
		if counted != 0 || math.Abs(sharedOut) > 1e-6 || math.Abs(observed) > 1e-6 {
			t.Errorf("the parts differ from the whole by %d tokens, %g shared out, %g s", counted, sharedOut, observed)
		}
	})
}

func TestRowOrderChangesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand, requests []record.Request) {
		want := string(must(json.Marshal(build(t, stored(t, requests)))))
		random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
		if got := string(must(json.Marshal(build(t, stored(t, requests))))); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestFiguresAgreeWithSQL(t *testing.T) {
	eachSeed(t, func(t *testing.T, _ *rand.Rand, requests []record.Request) {
		db := stored(t, requests)
		raw := must(sql.Open("sqlite", db.Path()))
		defer raw.Close()
		r := build(t, db)
		const percentile = "SELECT min(latency_ms) FROM (SELECT latency_ms, cume_dist() OVER (ORDER BY latency_ms) AS p FROM requests WHERE outcome = 'ok') WHERE p >= "
		for query, got := range map[string]Figure{
			"SELECT sum(completion_tokens) FROM requests": figure.Exactly(r.Totals.CompletionTokens.V),
			"SELECT sum(reasoning_tokens) FROM requests":  figure.Exactly(r.Totals.ReasoningTokens.V),
			"SELECT sum(prompt_tokens) FROM requests":     figure.Exactly(r.Totals.PromptTokens.V),
			"SELECT count(truncated) FROM requests":       figure.Exactly(r.Capped.Answers),
			"SELECT sum(truncated) FROM requests":         figure.Exactly(r.Capped.Capped),
			percentile + "0.5":                            r.Latency.Total.P50,
			percentile + "0.95":                           r.Latency.Total.P95,
			percentile + "0.99":                           r.Latency.Total.P99,
		} {
			var want float64
			if err := raw.QueryRow(query).Scan(&want); query[7:10] == "min" {
				want = unit.Round(want, 3)
			} else if err != nil {
				t.Fatal(err)
			}
			if !got.Is(want) {
				t.Errorf("%s gives %v, the report %v", query, want, got)
			}
		}
	})
}

func TestValuesThatCannotBeTrueReachNoFigure(t *testing.T) {
	check(t, build(t, newDB(t, hourly(4, func(i int, r *record.Request) {
		switch i {
		case 0:
			r.CompletionTokens, r.PromptTokens = n(-5), n(1<<60)
		case 1:
			r.ReasoningTokens, r.CachedTokens = n(201), n(101)
		case 2:
			r.LatencyMS = record.Some(-1.0)
		}
	}))), `{"totals.requests":3,"totals.completion_tokens":400,"totals.prompt_tokens":200,"totals.reasoning_tokens":0,"totals.cache_hit_share":null}`)
}
