package storetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"tacho/internal/search"
	"tacho/store"
	"tacho/store/record"
)

func idsOf(requests []record.Request) []string {
	var ids []string
	for i := range requests {
		ids = append(ids, requests[i].ID)
	}
	return ids
}

// storeShuffled stores requests out of order, as they end, and returns them in the order
// of reading: by their start, and then as they were stored.
func (f *fixture) storeShuffled(requests []*record.Request) []record.Request {
	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	b := &store.Batch{Requests: requests}
	f.store(b)
	sorted := contentsOf(b).Requests
	slices.SortStableFunc(sorted, func(a, b record.Request) int { return a.StartedAt.Compare(b.StartedAt) })
	return sorted
}

func requestsAreReadBySpan(f *fixture) {
	// So many share a moment that a reader's pages must break within one.
	const perMoment = 600
	var requests []*record.Request
	for n := range 4 * perMoment {
		r := f.request(n)
		r.StartedAt = f.at(n / perMoment)
		requests = append(requests, r)
	}
	want := idsOf(f.storeShuffled(requests)[perMoment : 3*perMoment])

	reader := f.database.NewReader()
	var oldestFirst, newestFirst []record.Request
	f.succeed(reader.Requests(f.Context(), f.span(1, 3), appendTo(&oldestFirst)))
	expect(f, "the oldest first", idsOf(oldestFirst), want)
	f.succeed(reader.Latest(f.Context(), f.span(1, 3), appendTo(&newestFirst)))
	slices.Reverse(want)
	expect(f, "the newest first", idsOf(newestFirst), want)

	enough := errors.New("enough")
	visits := 0
	err := reader.Requests(f.Context(), record.AllTime(), func(*record.Request) error {
		visits++
		return enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		f.Errorf("a visitor that failed was called %d times, and the scan returned %v", visits, err)
	}
}

// A sifter is a reader that filters for itself. It may give more than matches, but no less.
type sifter interface {
	Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error
}

// requestsAreReadByQuery asks for no fields but those that a query needs.
func requestsAreReadByQuery(f *fixture) {
	var requests []*record.Request
	for n := range 420 {
		r := f.request(n)
		r.Upstream = []string{"a", "b"}[n%2]
		r.Client = []string{"", "tagger", "chat"}[n%3]
		r.Model = []string{"m", "m:latest", "n", "n", ""}[n%5]
		r.CompletionTokens = record.Some(int64(n))
		r.Truncated = record.Some(n%7 == 0)
		if n%11 == 0 {
			r.Outcome = record.UpstreamError
		}
		if n%13 == 0 {
			r.Purpose = record.PurposeTest
		}
		requests = append(requests, r)
	}
	all := f.storeShuffled(requests)

	reader := f.database.NewReader()
	fields := append(record.KindFields(), "id")
	queries := map[string]record.Query{
		"an upstream":  {Upstream: "b"},
		"a client":     {Client: "tagger"},
		"a model":      {Model: "m"},
		"cut answers":  {Show: record.ShowCut},
		"failures":     {Show: record.ShowFailed},
		"production":   {Production: true},
		"long answers": {MinTokens: 300},
		"all at once":  {Upstream: "a", Client: "chat", Show: record.ShowCut},
	}
	for name, query := range queries {
		query.Span = f.span(10, 400)
		var read []record.Request
		f.succeed(reader.Requests(f.Context(), query.Span, appendTo(&read), fields...))
		want := matching(&query, all)
		if len(want) == 0 || len(want) == len(read) {
			f.Errorf("the query for %s tells no requests apart", name)
		}
		expect(f, name, matching(&query, read), want)

		if s, ok := reader.(sifter); ok {
			var sifted []record.Request
			f.succeed(s.Sift(f.Context(), &search.Scan{Query: query, Fields: fields}, appendTo(&sifted)))
			expect(f, name+", sifted", matching(&query, sifted), want)
		}
	}
}

func matching(query *record.Query, requests []record.Request) (ids []string) {
	for i := range requests {
		if query.Matches(&requests[i]) {
			ids = append(ids, requests[i].ID)
		}
	}
	return ids
}

func samplesAreReadByTheirEnd(f *fixture) {
	b := &store.Batch{}
	for _, end := range []int{30, 20, 10, 40} {
		span := f.span(end-10, end)
		b.ServerSamples = append(b.ServerSamples, record.ServerSample{Upstream: "a", Span: span})
		b.GPUSamples = append(b.GPUSamples, record.GPUSample{Upstream: "a", GPU: "0", Span: span})
	}
	f.store(b)
	expect(f, "the samples", f.read(f.span(10, 30)), contents{
		ServerSamples: []record.ServerSample{b.ServerSamples[1], b.ServerSamples[0]},
		GPUSamples:    []record.GPUSample{b.GPUSamples[1], b.GPUSamples[0]},
	})
}
