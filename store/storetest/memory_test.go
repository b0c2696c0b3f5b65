package storetest_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tacho/store"
	"tacho/store/record"
)

// A memory is a database that owes nothing to SQLite or to a file, and its own backend.
type memory struct {
	mu sync.Mutex
	// fault is what Store fails with.
	fault error
	key   []byte
	// ids are those of the requests, and batches those of the kept batches.
	ids, batches map[string]bool

	requests []record.Request
	servers  []record.ServerSample
	gpus     []record.GPUSample
	traits   []record.Trait
	counts   []store.Count
	runs     map[[2]string]record.Uptime
}

func newMemory() *memory {
	return &memory{ids: map[string]bool{}, batches: map[string]bool{}, runs: map[[2]string]record.Uptime{}}
}

func (m *memory) fail(fault error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

func (m *memory) Open(_ context.Context, keys store.Keyring) error {
	if m.key == nil {
		m.key = keys.Key()
	}
	keys.Use(m.key)
	return nil
}

func (m *memory) Sync(context.Context) bool   { return true }
func (m *memory) Close(context.Context) error { return nil }

func (m *memory) Store(_ context.Context, b *store.Batch) (store.Receipt, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fault != nil {
		return store.Receipt{}, m.fault
	}
	if b.ID != "" && m.batches[b.ID] {
		return store.Receipt{Duplicate: true}, nil
	}
	m.batches[b.ID] = true
	var receipt store.Receipt
	for _, r := range b.Requests {
		switch {
		case r.ID == "" || !r.LatencyMS.Known:
			receipt.RefusedRequests++
			receipt.Refusal = errors.New("a request lacks its ID or latency")
			lost := record.Counters{Upstream: r.Upstream, Lost: 1}
			m.counts = append(m.counts, store.Count{Minute: time.Now().Truncate(time.Minute), Counters: lost})
		case !m.ids[r.ID]:
			m.ids[r.ID] = true
			m.requests = append(m.requests, *r)
		}
	}
	for _, s := range b.GPUSamples {
		if s.GPU == "" {
			receipt.RefusedOthers++
			receipt.Refusal = errors.New("a sample names no GPU")
			continue
		}
		m.gpus = append(m.gpus, s)
	}
	m.servers = append(m.servers, b.ServerSamples...)
	m.counts = append(m.counts, b.Counts...)
	for _, t := range b.Traits {
		last := m.lastTrait(t)
		outdated := b.ID != "" && last.At.After(t.At)
		if t.Value != last.Value && !outdated {
			m.traits = append(m.traits, t)
		}
	}
	for _, run := range b.Runs {
		key := [2]string{run.Upstream, run.ID}
		if earlier, ok := m.runs[key]; ok {
			run.Span = run.Cover(earlier.Span)
		}
		m.runs[key] = run.Uptime
	}
	return receipt, nil
}

func (m *memory) lastTrait(like record.Trait) record.Trait {
	for _, t := range slices.Backward(m.traits) {
		if t.Upstream == like.Upstream && t.Model == like.Model && t.Key == like.Key && t.Origin == like.Origin {
			return t
		}
	}
	return record.Trait{}
}

func (m *memory) Prune(_ context.Context, retention time.Duration) {
	if retention == 0 {
		return
	}
	old := time.Now().Add(-retention).After
	m.requests = slices.DeleteFunc(m.requests, func(r record.Request) bool { return old(r.StartedAt) })
	m.servers = slices.DeleteFunc(m.servers, func(s record.ServerSample) bool { return old(s.To) })
	m.gpus = slices.DeleteFunc(m.gpus, func(s record.GPUSample) bool { return old(s.To) })
	m.counts = slices.DeleteFunc(m.counts, func(c store.Count) bool { return old(c.Minute) })
	maps.DeleteFunc(m.runs, func(_ [2]string, u record.Uptime) bool { return old(u.To) })
}

// within returns the rows whose time is in span, in the order of that time.
func within[T any](span record.Span, rows []T, timeOf func(T) time.Time) []T {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return !span.Contains(timeOf(row)) })
	slices.SortStableFunc(rows, func(a, b T) int { return timeOf(a).Compare(timeOf(b)) })
	return rows
}

func visitAll[T any](rows []T, visit func(*T) error) error {
	for i := range rows {
		if err := visit(&rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func startOf(r record.Request) time.Time { return r.StartedAt }

// lastMoment puts a sample that ends with a span inside that span.
func lastMoment(s record.Span) time.Time { return s.To.Add(-time.Nanosecond) }

func (m *memory) Requests(_ context.Context, span record.Span, visit func(*record.Request) error, _ ...string) error {
	return visitAll(within(span, m.requests, startOf), visit)
}

func (m *memory) Latest(_ context.Context, span record.Span, visit func(*record.Request) error, _ ...string) error {
	rows := within(span, m.requests, startOf)
	slices.Reverse(rows)
	return visitAll(rows, visit)
}

func (m *memory) ServerSamples(_ context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return visitAll(within(span, m.servers, func(s record.ServerSample) time.Time { return lastMoment(s.Span) }), visit)
}

func (m *memory) GPUSamples(_ context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return visitAll(within(span, m.gpus, func(s record.GPUSample) time.Time { return lastMoment(s.Span) }), visit)
}

func (m *memory) Facts(_ context.Context, span record.Span) (*record.Facts, error) {
	facts := &record.Facts{Requests: len(within(span, m.requests, startOf)), Traits: m.traits}
	for _, u := range m.runs {
		if !u.To.Before(span.From) && u.From.Before(span.To) {
			facts.Uptime = append(facts.Uptime, u)
		}
	}
	sums := map[string]record.Counters{}
	for _, c := range within(span, m.counts, func(c store.Count) time.Time { return c.Minute }) {
		c.Lost += sums[c.Upstream].Lost
		c.Other += sums[c.Upstream].Other
		sums[c.Upstream] = c.Counters
	}
	facts.Counters = slices.Collect(maps.Values(sums))
	return facts, nil
}

// FirstSeen knows only senders.
func (m *memory) FirstSeen(_ context.Context, key record.Sighting) (time.Time, error) {
	for _, r := range within(record.AllTime(), m.requests, startOf) {
		if r.Outcome != record.Rejected && r.Sender() == key {
			return r.StartedAt, nil
		}
	}
	return time.Time{}, nil
}
