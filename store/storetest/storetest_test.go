package storetest_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"tacho/store"
	"tacho/store/record"
	"tacho/store/storetest"
)

func TestAnotherBackendCanConform(t *testing.T) {
	storetest.TestBackend(t, func(*testing.T) storetest.Database {
		m := newMemory()
		return storetest.Database{
			NewBackend: func() store.Backend { return m },
			NewReader:  func() storetest.Reader { return m },
			Fill: func(store.Backend) func() {
				m.fail(store.ErrDisk)
				return func() { m.fail(nil) }
			},
		}
	})
}

// Queueing, counting losses, heartbeats, retrying and keeping are the writer's own.
func TestAWriterSeesAnotherBackendThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		m := newMemory()
		opts := store.WriterOptions{
			Path:      filepath.Join(folder, "tacho"),
			Backend:   m,
			Upstreams: []string{"a"},
			Queue:     3,
			Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
		}
		w := store.NewWriter(opts)
		sent := 0
		sendDuringOutage := func(requests int) {
			m.fail(store.ErrLocked)
			for range requests {
				sent++
				w.Request(&record.Request{
					ID:        strconv.Itoa(sent),
					StartedAt: time.Now(),
					Upstream:  "a",
					KeyHash:   w.Hash("secret"),
					LatencyMS: record.Some(1.0),
				})
			}
			time.Sleep(time.Minute)
		}

		sendDuringOutage(5)
		if h := w.Health(); !errors.Is(h.Fault, store.ErrLocked) || h.Queued != 3 || h.Lost != 2 {
			t.Errorf("in the outage, health is %+v", h)
		}
		m.fail(nil)
		time.Sleep(time.Minute)
		if h := w.Health(); h != (store.Health{Lost: 2}) {
			t.Errorf("after it, health is %+v", h)
		}

		sendDuringOutage(2)
		if err := w.Close(); err != nil {
			t.Error(err)
		}
		m.fail(nil)
		next := store.NewWriter(opts)
		if err := next.Close(); err != nil {
			t.Error(err)
		}

		facts, _ := m.Facts(t.Context(), record.AllTime())
		if facts.Requests != 5 || len(facts.Counters) != 1 || facts.Counters[0].Lost != 2 {
			t.Fatalf("the backend holds %+v", facts)
		}
		if got, want := m.requests[4].KeyHash, next.Hash("secret"); got != want {
			t.Errorf("a kept request has the hash %q, want %q", got, want)
		}
		var uptime time.Duration
		for _, u := range facts.Uptime {
			uptime += u.Duration()
		}
		if uptime < 3*time.Minute {
			t.Errorf("the uptime is %v, of 3 minutes", uptime)
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	})
}
