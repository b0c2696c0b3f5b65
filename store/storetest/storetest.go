// Package storetest checks that a [store.Backend] keeps its contract, and that what
// it stores reads back as it does from SQLite.
package storetest

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tacho/store"
	"tacho/store/record"
)

// A Database is one that is under test. It does not exist until a backend opens it.
type Database struct {
	// NewBackend returns another backend of it, which is not yet open.
	NewBackend func() store.Backend
	// NewReader returns a reader of what has been stored.
	NewReader func() Reader
	// Fill makes an open backend fail part of the way through a batch of thousands
	// of requests, as a full disk would, until free is called.
	Fill func(store.Backend) (free func())
}

// A Reader reads as a [store.DB] does.
type Reader interface {
	Requests(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error
	GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error
	Facts(ctx context.Context, span record.Span) (*record.Facts, error)
	FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error)
}

// TestBackend runs each check as a subtest, on a database of its own.
func TestBackend(t *testing.T, newDatabase func(*testing.T) Database) {
	checks := []struct {
		name string
		run  func(*fixture)
	}{
		{name: "every field survives", run: everyFieldSurvives},
		{name: "a batch is whole or absent", run: aBatchIsWholeOrAbsent},
		{name: "a request is stored once", run: aRequestIsStoredOnce},
		{name: "a batch with an ID is stored once", run: aBatchWithAnIDIsStoredOnce},
		{name: "a refused row holds back no other", run: aRefusedRowHoldsBackNoOther},
		{name: "a large batch keeps each row as it is", run: aLargeBatchKeepsEachRow},
		{name: "counters add", run: countersAdd},
		{name: "uptime extends", run: uptimeExtends},
		{name: "only changes of a trait are kept", run: onlyChangesOfATraitAreKept},
		{name: "a late trait does not bring back the past", run: aLateTraitIsLeftOut},
		{name: "the first sighting is kept", run: theFirstSightingIsKept},
		{name: "the hash key is stable", run: theHashKeyIsStable},
		{name: "it opens again after Close", run: itOpensAgain},
		{name: "pruning spares the recent", run: pruningSparesTheRecent},
		{name: "no retention prunes nothing", run: noRetentionPrunesNothing},
		{name: "requests are read by span", run: requestsAreReadBySpan},
		{name: "requests are read by query", run: requestsAreReadByQuery},
		{name: "samples are read by their end", run: samplesAreReadByTheirEnd},
		{name: "a writer stands on it", run: aWriterStandsOnIt},
	}
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			f := &fixture{
				T:        t,
				database: newDatabase(t),
				keys:     newKeyring(),
				start:    time.Now().UTC().Truncate(time.Hour).Add(-time.Hour),
			}
			f.backend = f.openBackend(f.keys)
			check.run(f)
		})
	}
}

// A fixture is one check's database, with an open backend.
type fixture struct {
	*testing.T
	database Database
	backend  store.Backend
	keys     *keyring
	// start is a whole hour, a little while ago.
	start time.Time
}

type keyring struct{ key []byte }

func newKeyring() *keyring { return &keyring{key: []byte(rand.Text())} }

func (k *keyring) Key() []byte    { return k.key }
func (k *keyring) Use(key []byte) { k.key = key }

func (f *fixture) succeed(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func expect[T any](f *fixture, what string, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) openBackend(keys store.Keyring) store.Backend {
	f.Helper()
	backend := f.database.NewBackend()
	f.Cleanup(func() { f.succeed(backend.Close(context.Background())) })
	f.succeed(backend.Open(f.Context(), keys))
	return backend
}

// store opens first, as a writer does.
func (f *fixture) store(b *store.Batch) store.Receipt {
	f.Helper()
	f.succeed(f.backend.Open(f.Context(), f.keys))
	receipt, err := f.backend.Store(f.Context(), b)
	f.succeed(err)
	return receipt
}

func (f *fixture) at(seconds int) time.Time { return f.start.Add(time.Duration(seconds) * time.Second) }

func (f *fixture) span(from, to int) record.Span { return record.Span{From: f.at(from), To: f.at(to)} }

// request returns one whose ID is n, and which started n seconds after the start.
func (f *fixture) request(n int) *record.Request {
	return &record.Request{
		ID:        strconv.Itoa(n),
		StartedAt: f.at(n),
		Upstream:  "a",
		API:       record.Chat,
		Outcome:   record.OK,
		LatencyMS: record.Some(1.0),
	}
}

func (f *fixture) version(seconds int, value string) record.Trait {
	return record.Trait{At: f.at(seconds), Upstream: "a", Key: record.TraitVersion, Value: value, Origin: record.Probed}
}

func (f *fixture) run(id, upstream string, from, to int) store.Run {
	return store.Run{ID: id, Uptime: record.Uptime{Upstream: upstream, Span: f.span(from, to)}}
}

// mixedBatch returns a batch of so many requests, and one row of every other kind.
func (f *fixture) mixedBatch(requests int) *store.Batch {
	b := &store.Batch{
		ServerSamples: []record.ServerSample{{Upstream: "a", Span: f.span(0, 1)}},
		GPUSamples:    []record.GPUSample{{Upstream: "a", GPU: "0", Span: f.span(0, 1)}},
		Traits:        []record.Trait{f.version(0, "1")},
		Counts:        []store.Count{{Minute: f.start, Counters: record.Counters{Upstream: "a", Other: 1}}},
		Runs:          []store.Run{f.run("run", "a", 0, 1)},
	}
	for n := range requests {
		b.Requests = append(b.Requests, f.request(n))
	}
	return b
}

// contents are all that a database holds of a span.
type contents struct {
	Requests      []record.Request
	ServerSamples []record.ServerSample
	GPUSamples    []record.GPUSample
	Traits        []record.Trait
	Counters      []record.Counters
	Uptime        []record.Uptime
}

// contentsOf is what a new database holds once it has stored b, if b repeats nothing.
func contentsOf(b *store.Batch) contents {
	c := contents{ServerSamples: b.ServerSamples, GPUSamples: b.GPUSamples, Traits: b.Traits}
	for _, r := range b.Requests {
		c.Requests = append(c.Requests, *r)
	}
	for _, count := range b.Counts {
		c.Counters = append(c.Counters, count.Counters)
	}
	for _, run := range b.Runs {
		c.Uptime = append(c.Uptime, run.Uptime)
	}
	return c
}

func (f *fixture) readAll() contents { return f.read(record.AllTime()) }

// read sorts the counters and the uptime, which come in no order.
func (f *fixture) read(span record.Span) contents {
	f.Helper()
	reader := f.database.NewReader()
	facts, err := reader.Facts(f.Context(), span)
	f.succeed(err)
	sortFacts(facts)
	c := contents{Traits: facts.Traits, Counters: facts.Counters, Uptime: facts.Uptime}
	f.succeed(reader.Requests(f.Context(), span, appendTo(&c.Requests)))
	f.succeed(reader.ServerSamples(f.Context(), span, appendTo(&c.ServerSamples)))
	f.succeed(reader.GPUSamples(f.Context(), span, appendTo(&c.GPUSamples)))
	expect(f, "the number of requests in the facts", facts.Requests, len(c.Requests))
	return c
}

func sortFacts(facts *record.Facts) {
	slices.SortFunc(facts.Counters, func(a, b record.Counters) int { return strings.Compare(a.Upstream, b.Upstream) })
	slices.SortFunc(facts.Uptime, func(a, b record.Uptime) int { return a.From.Compare(b.From) })
}

func appendTo[T any](list *[]T) func(*T) error {
	return func(row *T) error {
		*list = append(*list, *row)
		return nil
	}
}
