package search_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tacho/internal/search"
	"tacho/store"
	"tacho/store/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func at(offset time.Duration) time.Time {
	return time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).Add(offset)
}

func pick[T any](rng *rand.Rand, values ...T) T { return values[rng.IntN(len(values))] }

// randomRequest has many ties, unknowns and values that cannot be true.
func randomRequest(rng *rand.Rand, id string, start time.Time) *record.Request {
	count := func() record.Opt[int64] {
		known := record.Some[int64]
		return pick(rng, record.Opt[int64]{}, known(-1), known(500), known(rng.Int64N(9000)))
	}
	return &record.Request{
		ID:               id,
		StartedAt:        start,
		Upstream:         pick(rng, "", "default", "b"),
		Client:           pick(rng, "", "app", "app", "batch"),
		UserAgent:        pick(rng, "", "curl"),
		Model:            pick(rng, "", "m", "m:latest", "mm"),
		ServedModel:      pick(rng, "", "big"),
		Preset:           pick(rng, "", "", "chat"),
		Purpose:          pick(rng, "", "", "", record.PurposeTest, record.PurposeCalibration),
		API:              record.Chat,
		Outcome:          pick(rng, record.OK, record.OK, record.OK, record.ClientLeft, record.Rejected),
		LatencyMS:        record.Some(pick(rng, 1000, rng.Float64()*9000)),
		TTFTMS:           pick(rng, record.Opt[float64]{}, record.Some(5.0), record.Some(rng.Float64()*900)),
		PromptTokens:     count(),
		CompletionTokens: count(),
		ReasoningTokens:  count(),
		Concurrency:      count(),
		MaxTokens:        count(),
		CapState:         pick(rng, record.CapSet, record.CapNone),
		Truncated:        record.Some(rng.IntN(4) == 0),
		TruncatedBy:      pick(rng, record.ByRequestCap, record.ByContext),
		Answered:         record.Some(rng.IntN(2) == 0),
		SystemPrompt:     pick(rng, "", "p1"),
	}
}

// A burst is so many requests, on whole seconds of a stretch of time.
type burst struct {
	from, length time.Duration
	requests     int
}

// history returns the path of a database that is rolled up, but for one late request.
func history(t testing.TB, name string, rng *rand.Rand, bursts ...burst) string {
	path := filepath.Join(t.TempDir(), name+".db")
	db := must(store.Create(t.Context(), path))
	defer db.Close()
	ids := 0
	load := func(bursts ...burst) {
		err := db.Load(t.Context(), func(l *store.Loader) error {
			l.Uptime(name, record.Uptime{Upstream: "default", Span: record.Span{From: at(0), To: at(time.Hour)}})
			for _, b := range bursts {
				for range b.requests {
					ids++
					start := at(b.from + time.Duration(rng.Int64N(int64(b.length)))).Truncate(time.Second)
					l.Request(randomRequest(rng, fmt.Sprint(name, ids), start))
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	load(bursts...)
	if err := db.RollUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	load(burst{from: 3 * time.Hour, length: time.Second, requests: 1})
	return path
}

func randomQuery(rng *rand.Rand) record.Query {
	from := at(pick(rng, -time.Hour, 62*time.Minute))
	to := at(pick(rng, 100*time.Hour, 1530*time.Minute))
	q := record.Query{
		Span:  record.Span{From: from, To: to},
		Rules: record.Rules{{Name: "app", UserAgent: "curl"}},
	}
	narrowings := []func(){
		func() {},
		func() { q.Upstream = pick(rng, "default", "b", "default@one") },
		func() { q.Client = pick(rng, "app", record.Unnamed, "nobody") },
		func() { q.Model = pick(rng, "m", "m:latest", "big") },
		func() { q.Show = pick(rng, record.Selections()...) },
		func() { q.Production = true },
		func() { q.Host = &record.Host{Upstreams: []string{"default", "default@one"}} },
		func() { q.MinTokens = 500 },
		func() { q.Combination = &record.Combination{Model: "big", SystemPrompt: pick(rng, "", "p1")} },
		func() {
			byHeader := record.Family{Upstream: "b", Header: "chat"}
			byClient := record.Family{Upstream: "b", Client: "app", Model: "m"}
			limit := pick(rng, record.Cap{State: record.CapVaries}, record.Cap{State: record.CapSet, Tokens: 500})
			q.Preset = &record.Preset{
				Family:     pick(rng, byHeader, byClient),
				ChosenCaps: []int64{500},
				Variants:   []record.Variant{{Cap: limit}},
			}
		},
		func() {
			q.Show = record.ShowTrimmed
			q.Window = 500
		},
	}
	pick(rng, narrowings...)()
	pick(rng, narrowings...)()
	return q
}

// sorted is the plain way to make a list.
func sorted(all []record.Request, q record.Query, order search.Order) (ids []string) {
	var keys []search.Key
	for i := range all {
		if q.Matches(&all[i]) {
			keys = append(keys, order.KeyOf(&all[i]))
		}
	}
	slices.SortFunc(keys, func(a, b search.Key) int {
		return cmp.Or(cmp.Compare(a.Value.V, b.Value.V), cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID))
	})
	if !order.Ascending {
		slices.Reverse(keys)
	}
	for _, known := range []bool{true, false} {
		for _, key := range keys {
			if key.Value.Known == known {
				ids = append(ids, key.ID)
			}
		}
	}
	return ids
}

// plain hides all that a source offers beyond the interface.
type plain struct{ search.Source }

func TestSearchesAgreeWithAPlainScan(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	one := history(t, "one", rng,
		burst{from: time.Hour + 5*time.Minute, length: 5 * time.Minute, requests: 2000},
		burst{from: 25 * time.Hour, length: time.Hour, requests: 520},
		burst{from: 26 * time.Hour, length: time.Second, requests: 530},
		burst{length: 72 * time.Hour, requests: 150})
	two := history(t, "two", rng, burst{from: 24 * time.Hour, length: 30 * time.Hour, requests: 700})
	db := must(store.Open(t.Context(), one))
	defer db.Close()
	if rolled := must(db.Rolled(t.Context(), record.AllTime())); len(rolled) < 5 {
		t.Fatalf("only these are rolled up: %v", rolled)
	}
	set := must(store.OpenSet(t.Context(), one, two))
	defer set.Close()
	for source, columns := range map[search.Source][]string{
		db:        search.Columns(),
		set:       {search.ByTime, "latency_ms", "max_tokens"},
		plain{db}: {search.ByTime},
	} {
		rng := rand.New(rand.NewPCG(3, uint64(len(columns))))
		var all []record.Request
		source.Requests(t.Context(), record.AllTime(), func(r *record.Request) error {
			all = append(all, *r)
			return nil
		})
		for _, column := range columns {
			for _, ascending := range []bool{false, true} {
				order := search.Order{Column: column, Ascending: ascending}
				compareWithScan(t, rng, source, all, order)
				if column == search.ByTime {
					compareWithScan(t, rng, source, all, order)
				}
			}
		}
	}
}

func compareWithScan(t *testing.T, rng *rand.Rand, source search.Source, all []record.Request, order search.Order) {
	const limit = 7
	q := randomQuery(rng)
	want := sorted(all, q, order)
	s := must(search.New(t.Context(), source, q, order))
	visited := 0
	s.Each(t.Context(), func(*record.Request) error {
		visited++
		return nil
	})
	if total := must(s.Total(t.Context())); total != int64(len(want)) || visited != len(want) {
		t.Fatalf("%T, %+v: counted %d and visited %d, want %d", source, q, total, visited, len(want))
	}
	// Three passes show that each starts where the last ended.
	const pass = 5
	var passed []string
	s.InPasses(t.Context(), pass, func(r *record.Request) error {
		if len(passed) == 2*pass+1 {
			return io.EOF
		}
		passed = append(passed, r.ID)
		return nil
	})
	if first := want[:min(len(want), 2*pass+1)]; !slices.Equal(passed, first) {
		t.Fatalf("%T, %+v, %+v: in passes %v, want %v", source, q, order, passed, first)
	}
	if troubles := must(s.Troubles(t.Context())); troubles != nil && q.Show == "" {
		cut, failed := q, q
		cut.Show = record.ShowCut
		failed.Show = record.ShowFailed
		count := func(q record.Query) int64 { return int64(len(sorted(all, q, order))) }
		if *troubles != (search.Troubles{Cut: count(cut), Failed: count(failed)}) {
			t.Fatalf("%T, %+v: wrong %+v", source, q, troubles)
		}
	}
	check := func(position search.Position, from, to int, more bool) {
		t.Helper()
		page := must(s.Page(t.Context(), position, limit))
		var got []string
		for _, r := range page.Requests {
			got = append(got, r.ID)
		}
		wanted := want[max(from, 0):min(to, len(want))]
		if !slices.Equal(got, wanted) || page.More != more {
			t.Fatalf("%T, %+v, %+v, %+v: got %v (more: %v), want %v",
				source, q, order, position, got, page.More, wanted)
		}
	}
	check(search.Position{}, 0, limit, len(want) > limit)
	if len(want) == 0 {
		return
	}
	for _, i := range []int{rng.IntN(len(want)), max(len(want)-3, 0)} {
		key := order.KeyOf(must(source.Request(t.Context(), want[i])))
		check(search.Position{Offset: i}, i, i+limit, len(want) > i+limit)
		check(search.Position{Key: &key}, i+1, i+1+limit, len(want) > i+1+limit)
		check(search.Position{Key: &key, Back: true}, i-limit, i, i > limit)
	}
}

// A watched database notes how much time's rows are read for pages.
type watched struct {
	*store.DB
	read time.Duration
}

func (w *watched) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	w.read += scan.Query.Span.Duration()
	return w.DB.Sift(ctx, scan, visit)
}

func TestAPageReadsOnlyTheHoursThatCanReachIt(t *testing.T) {
	db := must(store.Create(t.Context(), filepath.Join(t.TempDir(), "t.db")))
	defer db.Close()
	const hours, hourly = 6, 500
	db.Load(t.Context(), func(l *store.Loader) error {
		for i := range hours * hourly {
			r := &record.Request{ID: fmt.Sprint(i), StartedAt: at(time.Duration(i) * time.Hour / hourly), Client: "app"}
			r.LatencyMS = record.Some(100.0)
			r.MaxTokens = record.Some[int64](4000)
			if i/hourly == 2 {
				r.Client = "rare"
				r.LatencyMS = record.Some(900.0)
			}
			l.Request(r)
		}
		return nil
	})
	if err := db.RollUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		client, column string
		offset         int
		want           time.Duration
	}{
		{client: "nobody", column: search.ByTime},
		{client: "rare", column: search.ByTime, want: time.Hour},
		{column: search.ByTime, offset: 4*hourly + 9, want: time.Hour},
		{column: "latency_ms", want: time.Hour},
		{column: "max_tokens", want: time.Hour},
	} {
		source := &watched{DB: db}
		q := record.Query{Span: record.Span{From: at(0), To: at(24 * time.Hour)}, Client: c.client}
		s := must(search.New(t.Context(), source, q, search.Order{Column: c.column}))
		must(s.Page(t.Context(), search.Position{Offset: c.offset}, 50))
		if source.read != c.want {
			t.Errorf("%+v: read %v", c, source.read)
		}
	}
}
