package postgres

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/internal/interval"
	"tacho/store/internal/roller"
	"tacho/store/postgres/postgrestest"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A rolledHost is the first of a store's two. Each has a request in the first three hours of a day.
type rolledHost struct {
	*testing.T
	cache
	url string
}

func newRolledHost(t *testing.T) *rolledHost {
	url := server.Database(t).URL
	p := openPool(t, url)
	for _, name := range []string{"one", "other"} {
		for n := range 3 {
			insertRequests(t, p, name, newRequest(n, hour(n).From.Add(30*time.Minute)))
		}
	}
	return &rolledHost{T: t, cache: cache{&host{store: newStore(p), key: 1}}, url: url}
}

func hour(n int) record.Span {
	from := midnight().Add(time.Duration(n) * time.Hour)
	return record.Span{From: from, To: from.Add(time.Hour)}
}

func (h *rolledHost) eagerRoller() *roller.Roller {
	r := roller.New(h.cache, h.store.codec(), time.Now(), 0)
	r.FewestRows = 1
	return r
}

// rolledHours gives the day as 24.
func (h *rolledHost) rolledHours() (hours []int) {
	spans, err := h.host.Rolled(h.Context(), record.AllTime())
	succeed(h, err)
	for _, span := range spans {
		hours = append(hours, int(span.To.Sub(midnight())/time.Hour))
		if span.Duration() == time.Hour {
			hours[len(hours)-1]--
		}
	}
	slices.Sort(hours)
	return hours
}

func TestAChangeDeletesJustTheRollupsThatItBearsOn(t *testing.T) {
	t.Parallel()
	h := newRolledHost(t)
	late := "'" + hour(1).From.Add(40*time.Minute).Format(time.RFC3339) + "'"
	insert := "INSERT INTO tacho.requests (host, id, started_at, latency_ms) VALUES (%d, '%s', " + late + ", %g)"
	for _, change := range []struct {
		sql  string
		left []int
	}{
		{sql: fmt.Sprintf(insert, 2, "elsewhere", 1.0), left: []int{0, 1, 2, 24}},
		{sql: fmt.Sprintf(insert, 1, "1", 1.0) + " ON CONFLICT DO NOTHING", left: []int{0, 1, 2, 24}},
		{sql: fmt.Sprintf(insert, 1, "short", 1.0), left: []int{0, 2}},
		{sql: fmt.Sprintf(insert, 1, "long", 36e5), left: []int{0}},
		{sql: "DELETE FROM tacho.requests WHERE id = 'long'", left: []int{0}},
		{sql: "UPDATE tacho.requests SET started_at = started_at - interval '1h' WHERE id = 'short'", left: []int{2}},
		{
			sql:  "INSERT INTO tacho.gpu_samples VALUES (1, 'a', '0', " + late + ", " + late + ")",
			left: []int{0, 2},
		},
		{sql: "TRUNCATE tacho.requests"},
	} {
		succeed(t, h.eagerRoller().Run(t.Context()))
		expect(t, "the rollups that are made", h.rolledHours(), []int{0, 1, 2, 24})
		succeed(t, postgrestest.Exec(h.url, change.sql))
		expect(t, "the rollups after "+change.sql, h.rolledHours(), change.left)
	}
}

func TestAClaimWaitsForAnInsertThatIsNotYetCommitted(t *testing.T) {
	t.Parallel()
	h := newRolledHost(t)
	tx, err := h.store.pool.Begin(t.Context())
	succeed(t, err)
	defer tx.Rollback(context.Background())
	_, err = insertRows(t.Context(), tx, table{name: "requests"}, h.key, []record.Request{newRequest(9, hour(2).From)})
	succeed(t, err)

	rolled := make(chan error, 1)
	go func() { rolled <- h.eagerRoller().Run(t.Context()) }()
	for waiting := false; !waiting; {
		if len(rolled) > 0 {
			t.Fatalf("the roller ended (%v) with a row still on its way", <-rolled)
		}
		succeed(t, h.store.pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock')`).Scan(&waiting))
	}
	succeed(t, tx.Commit(t.Context()))
	succeed(t, <-rolled)
	stored, err := h.Rollup(t.Context(), hour(2), true)
	succeed(t, err)
	fresh, err := rollup.MakeHour(t.Context(), h.host, hour(2), false)
	succeed(t, err)
	if stored == nil || requestsIn(stored) != 2 || requestsIn(fresh[0]) != 2 {
		t.Errorf("the hour's rollup is %+v, want one of 2 requests", stored)
	}
}

func requestsIn(r *rollup.Rollup) (sum int) {
	for _, cell := range r.Cells {
		sum += int(cell.Requests)
	}
	return sum
}

func TestARollupIsNotStoredIfARowArrivesWhileItIsMade(t *testing.T) {
	t.Parallel()
	h := newRolledHost(t)
	succeed(t, h.eagerRoller().Make(t.Context(), []interval.Interval{interval.Of(hour(0)), interval.Of(hour(2))},
		func() ([]*rollup.Rollup, error) {
			insertRequests(t, h.store.pool, "one", newRequest(9, hour(2).From.Add(30*time.Minute)))
			return nil, nil
		}))
	expect(t, "the rollups", h.rolledHours(), []int{0})
}

func TestRollupsOfOtherVersionsAreNeverRead(t *testing.T) {
	t.Parallel()
	h := newRolledHost(t)
	for _, shift := range []int{+1, -1} {
		succeed(t, h.eagerRoller().Run(t.Context()))
		_, err := h.store.pool.Exec(t.Context(), "UPDATE tacho.rollups SET version = version + $1 WHERE version = $2",
			shift, rollup.Version)
		succeed(t, err)
		expect(t, "the rollups", h.rolledHours(), nil)
		if r, err := h.Rollup(t.Context(), hour(0), false); r != nil || err != nil {
			t.Errorf("another version's rollup gave %v, %v", r, err)
		}
	}
	succeed(t, h.eagerRoller().Run(t.Context()))
	rows, err := h.store.pool.Query(t.Context(), "SELECT DISTINCT version FROM tacho.rollups ORDER BY 1")
	succeed(t, err)
	versions, err := pgx.CollectRows(rows, pgx.RowTo[int])
	succeed(t, err)
	expect(t, "the versions that are kept", versions, []int{rollup.Version, rollup.Version + 1})
}

func TestRollingUpMakesNothingTwice(t *testing.T) {
	t.Parallel()
	p := openPool(t, server.Database(t).URL)
	insertRequests(t, p, "one", variedRequests(3*roller.FewestRows)...)
	for _, want := range []int{3, 0} {
		pieces := 0
		r := roller.New(cache{&host{store: newStore(p), key: 1}}, rollup.NewCodec(), time.Now(), 0)
		r.Rest = func(time.Duration) { pieces++ }
		succeed(t, r.Run(t.Context()))
		expect(t, "the hours and days that were made", pieces, want)
	}
	m := membersOf(t, newStore(p))[0]
	spans, err := m.Rolled(t.Context(), record.AllTime())
	succeed(t, err)
	sums := map[time.Duration]int{}
	for _, span := range spans {
		r, err := m.Rollup(t.Context(), span, true)
		if r == nil {
			t.Fatalf("the rollup of %v is listed and cannot be read: %v", span, err)
		}
		sums[span.Duration()] += requestsIn(r)
	}
	expect(t, "the requests in the hours", sums[rollup.Hour], 3*roller.FewestRows)
	expect(t, "the requests in the day", sums[rollup.Day], 3*roller.FewestRows)
}

func TestAWalkReadsAheadButNotForTheNext(t *testing.T) {
	t.Parallel()
	h := newRolledHost(t)
	succeed(t, h.eagerRoller().Run(t.Context()))
	threeHours := hour(0).Cover(hour(2))
	walk := func() (counts []int) {
		succeed(t, rollup.Walk(t.Context(), h.host, threeHours, rollup.Options{}, func(r *rollup.Rollup) error {
			counts = append(counts, requestsIn(r))
			return nil
		}))
		return counts
	}
	expect(t, "each hour's requests", walk(), []int{1, 1, 1})

	// This walk breaks off with the third hour read ahead.
	_, err := h.host.Rolled(t.Context(), threeHours)
	succeed(t, err)
	for n := range 2 {
		_, err = h.Rollup(t.Context(), hour(n), false)
		succeed(t, err)
	}
	insertRequests(t, h.store.pool, "one", newRequest(9, hour(2).From.Add(30*time.Minute)))
	succeed(t, h.eagerRoller().Run(t.Context()))
	_, err = h.host.Rolled(t.Context(), threeHours)
	succeed(t, err)
	last, err := h.Rollup(t.Context(), hour(2), false)
	succeed(t, err)
	expect(t, "the third hour's requests", requestsIn(last), 2)
}
