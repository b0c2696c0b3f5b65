package storetest

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"tacho/store"
	"tacho/store/record"
)

// fillFields gives each field a value of its own, which needs all of its type's range.
func fillFields(fields []record.Field, at time.Time) {
	for i, field := range fields {
		switch {
		case field.Text != nil:
			*field.Text = fmt.Sprintf("%s é\n\"'\\%%", field.Name)
		case field.Int != nil:
			*field.Int = record.Some(1<<62 + int64(i))
		case field.Real != nil:
			*field.Real = record.Some(float64(i) + 1.0/3)
		case field.Bool != nil:
			*field.Bool = record.Some(true)
		default:
			*field.Time = at.Add(time.Duration(i) * time.Microsecond)
		}
	}
}

// zeroFields makes each number and flag a known zero.
func zeroFields(fields []record.Field) {
	for _, field := range fields {
		switch {
		case field.Int != nil:
			*field.Int = record.Some[int64](0)
		case field.Real != nil:
			*field.Real = record.Some(0.0)
		case field.Bool != nil:
			*field.Bool = record.Some(false)
		}
	}
}

func everyFieldSurvives(f *fixture) {
	const unknown, zero, full = 0, 1, 2
	b := &store.Batch{}
	for _, n := range []int{unknown, zero, full} {
		b.Requests = append(b.Requests, f.request(n))
		b.ServerSamples = append(b.ServerSamples, record.ServerSample{Upstream: "a", Span: f.span(n, n)})
		b.GPUSamples = append(b.GPUSamples, record.GPUSample{Upstream: "a", GPU: "0", Span: f.span(n, n)})
	}
	zeroFields(b.Requests[zero].Fields())
	zeroFields(b.ServerSamples[zero].Fields())
	zeroFields(b.GPUSamples[zero].Fields())
	fillFields(b.Requests[full].Fields(), f.at(full))
	fillFields(b.ServerSamples[full].Fields(), f.at(full))
	fillFields(b.GPUSamples[full].Fields(), f.at(full))
	b.Traits = make([]record.Trait, 1)
	fillFields(b.Traits[0].Fields(), f.start)

	expect(f, "the receipt", f.store(b), store.Receipt{})
	expect(f, "the contents", f.readAll(), contentsOf(b))
}

func aBatchIsWholeOrAbsent(f *fixture) {
	b := f.mixedBatch(2000)
	b.ID = "kept"
	free := f.database.Fill(f.backend)
	if _, err := f.backend.Store(f.Context(), b); err == nil {
		f.Fatal("a full database took the batch")
	}
	free()
	expect(f, "the contents after a failure", f.readAll(), contents{})
	expect(f, "the receipt of the next try", f.store(b), store.Receipt{})
	expect(f, "the contents after it", f.readAll(), contentsOf(b))
}

func aRequestIsStoredOnce(f *fixture) {
	first := f.request(0)
	again := f.request(0)
	again.Model = "another"
	f.store(&store.Batch{Requests: []*record.Request{first, again}})
	receipt := f.store(&store.Batch{Requests: []*record.Request{again, f.request(1)}})
	expect(f, "the receipt", receipt, store.Receipt{})
	expect(f, "the contents", f.readAll(), contents{Requests: []record.Request{*first, *f.request(1)}})
}

func aBatchWithAnIDIsStoredOnce(f *fixture) {
	b := f.mixedBatch(3)
	b.ID = "kept"
	expect(f, "the first receipt", f.store(b), store.Receipt{})
	f.backend = f.openBackend(f.keys)
	expect(f, "another process's receipt", f.store(b), store.Receipt{Duplicate: true})
	expect(f, "the contents", f.readAll(), contentsOf(b))
}

func aRefusedRowHoldsBackNoOther(f *fixture) {
	b := f.mixedBatch(2)
	want := contentsOf(b)
	want.Counters[0].Lost = 2
	noID := f.request(2)
	noID.ID = ""
	noLatency := f.request(3)
	noLatency.LatencyMS = record.Opt[float64]{}
	b.Requests = []*record.Request{noID, b.Requests[0], noLatency, b.Requests[1]}
	noGPU := record.GPUSample{Upstream: "a", Span: f.span(0, 1)}
	b.GPUSamples = []record.GPUSample{noGPU, b.GPUSamples[0]}

	receipt := f.store(b)
	if receipt.RefusedRequests != 2 || receipt.RefusedOthers != 1 || receipt.Refusal == nil {
		f.Errorf("the receipt is %+v, want 2 requests and 1 other row refused, with a cause", receipt)
	}
	expect(f, "the contents", f.readAll(), want)
}

// aLargeBatchKeepsEachRow is for a backend that takes many rows at once, and a few singly.
func aLargeBatchKeepsEachRow(f *fixture) {
	b := f.mixedBatch(300)
	for i, r := range b.Requests {
		r.Model = "the same in all"
		r.PromptTokens = record.Opt[int64]{V: int64(i % 3), Known: i%3 > 0}
	}
	b.Requests[100].Client = "only here"
	b.Requests[101].Truncated = record.Some(false)
	want := contentsOf(b)
	want.Counters[0].Lost = 1
	refused := f.request(300)
	refused.LatencyMS = record.Opt[float64]{}
	refused.Model = b.Requests[0].Model
	b.Requests = slices.Insert(b.Requests, 150, refused, b.Requests[149], b.Requests[7])

	if receipt := f.store(b); receipt.RefusedRequests != 1 {
		f.Errorf("the receipt is %+v, want 1 request refused", receipt)
	}
	expect(f, "the contents", f.readAll(), want)
}

func countersAdd(f *fixture) {
	b := &store.Batch{Counts: []store.Count{
		{Minute: f.at(0), Counters: record.Counters{Upstream: "a", Lost: 1, Other: 10}},
		{Minute: f.at(60), Counters: record.Counters{Upstream: "a", Lost: 2}},
		{Minute: f.at(0), Counters: record.Counters{Upstream: "b", Other: 5}},
	}}
	f.store(b)
	f.store(b)
	expect(f, "all counters", f.readAll().Counters,
		[]record.Counters{{Upstream: "a", Lost: 6, Other: 20}, {Upstream: "b", Other: 10}})
	expect(f, "the second minute's", f.read(f.span(60, 120)).Counters, []record.Counters{{Upstream: "a", Lost: 4}})
}

func uptimeExtends(f *fixture) {
	runs := []store.Run{
		f.run("first", "a", 10, 20),
		f.run("first", "a", 30, 40),
		f.run("first", "a", 5, 15),
		f.run("first", "b", 50, 60),
		f.run("second", "a", 70, 80),
	}
	for _, run := range runs {
		f.store(&store.Batch{Runs: []store.Run{run}})
	}
	expect(f, "the uptime", f.readAll().Uptime, []record.Uptime{
		{Upstream: "a", Span: f.span(5, 40)},
		{Upstream: "b", Span: f.span(50, 60)},
		{Upstream: "a", Span: f.span(70, 80)},
	})
}

func onlyChangesOfATraitAreKept(f *fixture) {
	ofModel := f.version(3, "1")
	ofModel.Model = "m"
	configured := f.version(4, "1")
	configured.Origin = record.Configured
	f.store(&store.Batch{Traits: []record.Trait{f.version(0, ""), f.version(1, "1"), f.version(2, "1")}})
	f.store(&store.Batch{Traits: []record.Trait{ofModel, configured, f.version(5, ""), f.version(6, "1")}})
	expect(f, "the traits", f.readAll().Traits,
		[]record.Trait{f.version(1, "1"), ofModel, configured, f.version(5, ""), f.version(6, "1")})
}

func aLateTraitIsLeftOut(f *fixture) {
	f.store(&store.Batch{Traits: []record.Trait{f.version(10, "new")}})
	ofModel := f.version(5, "old")
	ofModel.Model = "m"
	f.store(&store.Batch{ID: "kept", Traits: []record.Trait{f.version(5, "old"), ofModel}})
	expect(f, "the traits", f.readAll().Traits, []record.Trait{f.version(10, "new"), ofModel})
}

func theFirstSightingIsKept(f *fixture) {
	rejected := f.request(0)
	rejected.Outcome = record.Rejected
	for _, r := range []*record.Request{f.request(2), f.request(1), f.request(3), rejected} {
		f.store(&store.Batch{Requests: []*record.Request{r}})
	}
	reader := f.database.NewReader()
	seen, err := reader.FirstSeen(f.Context(), rejected.Sender())
	f.succeed(err)
	expect(f, "the client's first sighting", seen, f.at(1))
	stranger := record.Request{Client: "stranger"}
	seen, err = reader.FirstSeen(f.Context(), stranger.Sender())
	f.succeed(err)
	expect(f, "a stranger's", seen, time.Time{})
}

func theHashKeyIsStable(f *fixture) {
	key := f.keys.key
	meanwhile := newKeyring()
	f.openBackend(meanwhile)
	expect(f, "a second process's key", meanwhile.key, key)

	f.succeed(f.backend.Close(f.Context()))
	later := newKeyring()
	f.openBackend(later)
	expect(f, "the key after a restart", later.key, key)
}

func itOpensAgain(f *fixture) {
	f.succeed(f.backend.Close(f.Context()))
	f.succeed(f.backend.Close(f.Context()))
	b := f.mixedBatch(1)
	f.store(b)
	if !f.backend.Sync(f.Context()) {
		f.Error("it is not settled, with nothing in its way")
	}
	expect(f, "the contents", f.readAll(), contentsOf(b))

	// An exit that has run out of patience still writes to a database that is open.
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	f.succeed(f.backend.Open(ended, f.keys))
}

// storeOldAndRecent stores a batch from ten days ago and one from today.
func (f *fixture) storeOldAndRecent() (recent *store.Batch) {
	past := *f
	past.start = f.start.AddDate(0, 0, -10)
	old := past.mixedBatch(1)
	old.Requests[0].ID = "old"
	old.Runs[0].ID = "old"
	// Traits are never pruned, as the last value holds until it changes.
	old.Traits = nil
	f.store(old)
	recent = f.mixedBatch(1)
	f.store(recent)
	return recent
}

func pruningSparesTheRecent(f *fixture) {
	recent := f.storeOldAndRecent()
	f.backend.Prune(f.Context(), 24*time.Hour)
	expect(f, "the contents", f.readAll(), contentsOf(recent))
}

func noRetentionPrunesNothing(f *fixture) {
	f.storeOldAndRecent()
	before := f.readAll()
	f.backend.Prune(f.Context(), 0)
	expect(f, "the number of requests", len(before.Requests), 2)
	expect(f, "the contents", f.readAll(), before)
}

func aWriterStandsOnIt(f *fixture) {
	// It takes several batches.
	b := f.mixedBatch(4500)
	write := func(requests []*record.Request) (hash string) {
		w := store.NewWriter(store.WriterOptions{
			Path:      filepath.Join(f.TempDir(), "tacho"),
			Backend:   f.database.NewBackend(),
			Upstreams: []string{"a"},
			Log:       slog.New(slog.NewTextHandler(f.Output(), nil)),
		})
		for _, r := range requests {
			w.Request(r)
		}
		w.Other("a")
		f.succeed(w.Close())
		expect(f, "the writer's health", w.Health(), store.Health{})
		return w.Hash("secret")
	}
	first := write(b.Requests[:1])
	second := write(b.Requests[1:])
	expect(f, "the second writer's hash", second, first)
	got := f.readAll()
	if !slices.Equal(idsOf(got.Requests), idsOf(contentsOf(b).Requests)) {
		f.Errorf("the %d requests that were read are not the %d that were written", len(got.Requests), len(b.Requests))
	}
	expect(f, "the counters", got.Counters, []record.Counters{{Upstream: "a", Other: 2}})
	expect(f, "the number of runs", len(got.Uptime), 2)
}
