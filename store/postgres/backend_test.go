package postgres

import (
	"testing"
	"time"

	"tacho/store"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
	"tacho/store/storetest"
)

// fullDisk fails as the server would, once a batch's requests are in.
const fullDisk = `
CREATE FUNCTION tacho.full_disk() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN RAISE disk_full; END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON tacho.gpu_samples EXECUTE FUNCTION tacho.full_disk()`

func TestPostgreSQLConforms(t *testing.T) {
	t.Parallel()
	storetest.TestBackend(t, func(t *testing.T) storetest.Database {
		url := server.Database(t).URL
		return storetest.Database{
			NewBackend: func() store.Backend {
				b, err := NewBackend(BackendOptions{
					URL:     url,
					Origin:  Origin{Identity: "one", Name: "gpu-1"},
					HashKey: []byte("the fleet's key"),
				})
				succeed(t, err)
				return b
			},
			NewReader: func() storetest.Reader { return membersOf(t, openStore(t, url))[0] },
			Fill: func(store.Backend) func() {
				succeed(t, postgrestest.Exec(url, fullDisk))
				return func() { succeed(t, postgrestest.Exec(url, "DROP FUNCTION tacho.full_disk CASCADE")) }
			},
		}
	})
}

func TestPrunedTimeDoesNotReadAsIdle(t *testing.T) {
	t.Parallel()
	url := server.Database(t).URL
	p := openPool(t, url)
	for _, name := range []string{"one", "other"} {
		insertRequests(t, p, name, newRequest(0, midnight()), newRequest(1, time.Now()))
	}
	if postgrestest.Exec(url, "CALL tacho.prune('-1 day')") == nil {
		t.Error("a negative retention was taken")
	}
	succeed(t, postgrestest.Exec(url, "CALL tacho.prune('24 hours', 1)",
		"INSERT INTO tacho.uptime SELECT id, 'a', 'sent since', now() - interval '240 hours', now() FROM tacho.hosts"))
	check := func(requests []int, hours []time.Duration) {
		t.Helper()
		for i, m := range membersOf(t, newStore(p)) {
			facts, err := m.Facts(t.Context(), record.AllTime())
			succeed(t, err)
			expect(t, "the requests", facts.Requests, requests[i])
			expect(t, "the hours of uptime", facts.Uptime[0].Duration().Round(time.Hour)/time.Hour, hours[i])
		}
	}
	check([]int{1, 2}, []time.Duration{24, 240})
	succeed(t, postgrestest.Exec(url, "CALL tacho.prune('48 hours')"))
	check([]int{1, 1}, []time.Duration{24, 48})
}
