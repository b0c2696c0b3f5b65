package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tacho/internal/interval"
	"tacho/store/internal/roller"
	"tacho/store/internal/schema"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A rolledHistory is a database whose requests lie around one midnight.
type rolledHistory struct {
	*DB
	t        *testing.T
	random   *rand.Rand
	midnight time.Time
	requests int
}

func newRolledHistory(t *testing.T, seed uint64) *rolledHistory {
	db := must(Create(t.Context(), tempPath(t)))
	t.Cleanup(func() { db.Close() })
	return &rolledHistory{
		DB:       db,
		t:        t,
		random:   rand.New(rand.NewPCG(seed, 1)),
		midnight: time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC),
	}
}

func (h *rolledHistory) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *rolledHistory) exec(statement string, args ...any) {
	h.t.Helper()
	_, err := h.sql.ExecContext(h.t.Context(), statement, args...)
	h.check(err)
}

// moment is on the edge of a slot, an hour or the day, or close to it, or anywhere.
func (h *rolledHistory) moment() time.Time {
	slots := []int{-13, -12, -1, 0, 0, 1, 12, 13}
	offsets := []time.Duration{
		0, time.Microsecond, -time.Microsecond, -time.Second, -rollup.Afterglow, -rollup.Afterglow - time.Second,
		time.Duration(h.random.Int64N(int64(rollup.Slot))),
	}
	edge := h.midnight.Add(time.Duration(slots[h.random.IntN(len(slots))]) * rollup.Slot)
	return edge.Add(offsets[h.random.IntN(len(offsets))])
}

func (h *rolledHistory) request(at time.Time) *record.Request {
	h.requests++
	latencies := []float64{0, 0.001, 1000, 1000, 2000, 9000 * h.random.Float64(), 61_000, 700_000, 4_000_000}
	r := &record.Request{
		ID:               fmt.Sprint(h.requests),
		StartedAt:        at,
		Upstream:         []string{"a", "b"}[h.random.IntN(2)],
		Client:           fmt.Sprint("client-", h.random.IntN(3)),
		Model:            "m",
		API:              record.Chat,
		Outcome:          record.OK,
		LatencyMS:        record.Some(latencies[h.random.IntN(len(latencies))]),
		PromptTokens:     record.Some(h.random.Int64N(5000)),
		CompletionTokens: record.Some(h.random.Int64N(500)),
		Concurrency:      record.Some(1 + h.random.Int64N(4)),
	}
	if h.random.IntN(5) == 0 {
		r.Outcome = record.ClientLeft
		r.CompletionTokens = record.Opt[int64]{}
	}
	return r
}

func (h *rolledHistory) store(requests ...*record.Request) {
	h.t.Helper()
	ctx := h.t.Context()
	h.check(h.update(ctx, func(tx *sql.Tx) error { return insert(ctx, tx, "requests", requests...) }))
}

// fillHour stores enough requests in the hour after midnight to have it rolled up.
func (h *rolledHistory) fillHour() {
	requests := make([]*record.Request, roller.FewestRows)
	for i := range requests {
		requests[i] = h.request(h.midnight.Add(time.Duration(i) * time.Second))
	}
	h.store(requests...)
}

// eagerRoller rolls up even a single row.
func (h *rolledHistory) eagerRoller() *roller.Roller {
	r := roller.New(must(newFileCache(h.DB)), h.codec(), time.Now(), 0)
	r.FewestRows = 1
	r.FewestSlotRows = 1
	return r
}

func (h *rolledHistory) rolled() []record.Span {
	return must(h.Rolled(h.t.Context(), record.AllTime()))
}

// withoutRollups hides a database's.
type withoutRollups struct{ *DB }

func (withoutRollups) Rolled(context.Context, record.Span) ([]record.Span, error) { return nil, nil }

func (h *rolledHistory) walk(source rollup.Source, span record.Span) (all []*rollup.Rollup) {
	h.t.Helper()
	h.check(rollup.Walk(h.t.Context(), source, span, rollup.Options{Detail: true}, func(r *rollup.Rollup) error {
		// Upstreams come in the order in which a scan met them.
		slices.SortStableFunc(r.Loads, func(a, b *rollup.Load) int { return strings.Compare(a.Upstream, b.Upstream) })
		slices.SortStableFunc(r.Bursts, func(a, b rollup.Burst) int { return strings.Compare(a.Upstream, b.Upstream) })
		all = append(all, r)
		return nil
	}))
	return all
}

// checkRollups holds each stored rollup against one made from the rows.
func (h *rolledHistory) checkRollups(after string) {
	h.t.Helper()
	for _, span := range h.rolled() {
		stored := h.walk(h.DB, span)
		scanned := h.walk(withoutRollups{DB: h.DB}, span)
		if !reflect.DeepEqual(scanned, stored) {
			h.t.Fatalf("after %s, the rollup of %v differs from its rows:\n%s", after, span, cmp.Diff(scanned, stored))
		}
	}
}

// checkSums holds a walk against SQL.
func (h *rolledHistory) checkSums(span record.Span) {
	h.t.Helper()
	var got, want [2]int64
	for _, r := range h.walk(h.DB, span) {
		for _, c := range r.Cells {
			got[0] += c.Requests
			got[1] += c.Completion
		}
	}
	h.check(h.sql.QueryRow(`SELECT count(*), coalesce(sum(completion_tokens), 0) FROM requests
		WHERE started_at >= ? AND started_at < ?`, span.From.UnixMicro(), span.To.UnixMicro()).Scan(&want[0], &want[1]))
	if got != want {
		h.t.Fatalf("in %v, requests and tokens are %v, want %v", span, got, want)
	}
}

func (h *rolledHistory) bothDays() record.Span {
	return record.Span{From: h.midnight.Add(-rollup.Day), To: h.midnight.Add(rollup.Day)}
}

type historyChange struct {
	name  string
	apply func()
}

func (h *rolledHistory) changes() []historyChange {
	ctx := h.t.Context()
	anyID := func() string { return fmt.Sprint(1 + h.random.IntN(h.requests)) }
	return []historyChange{
		{name: "a late row", apply: func() { h.store(h.request(h.moment())) }},
		{name: "a row whose afterglow alone reaches the next day", apply: func() {
			r := h.request(h.midnight.Add(-rollup.Afterglow))
			r.LatencyMS = record.Some(1.0)
			r.CompletionTokens = record.Opt[int64]{}
			h.store(r)
		}},
		{name: "an import", apply: func() {
			must(Import(ctx, h.path, func(_ context.Context, add func(*record.Request)) error {
				add(h.request(h.moment()))
				return nil
			}))
		}},
		{name: "a prune", apply: func() { must(h.prune(ctx, h.midnight.Add(-time.Hour), record.Span{})) }},
		{name: "an update", apply: func() { h.exec("UPDATE requests SET prompt_tokens = 7 WHERE id = ?", anyID()) }},
		{name: "a move", apply: func() {
			h.exec("UPDATE requests SET started_at = ? WHERE id = ?", h.moment().UnixMicro(), anyID())
		}},
		{name: "a delete", apply: func() { h.exec("DELETE FROM requests WHERE id = ?", anyID()) }},
		{name: "a GPU sample", apply: func() {
			h.exec(`INSERT OR IGNORE INTO gpu_samples (upstream, gpu, from_at, to_at, power_w)
				VALUES ('a', 'gpu', ?1 - 10000000, ?1, 300)`, h.moment().UnixMicro())
		}},
	}
}

func TestRollupsEqualTheirRowsAfterAnyOrderOfChanges(t *testing.T) {
	for seed := range uint64(2) {
		h := newRolledHistory(t, seed)
		for range 40 {
			h.store(h.request(h.moment()))
		}
		changes := h.changes()
		for _, i := range h.random.Perm(len(changes)) {
			h.check(h.eagerRoller().Run(t.Context()))
			tiers := map[time.Duration]bool{}
			for _, span := range h.rolled() {
				tiers[span.Duration()] = true
			}
			if len(tiers) != 3 {
				t.Fatalf("only these tiers were made: %v", tiers)
			}
			changes[i].apply()
			h.checkRollups(fmt.Sprintf("%s (seed %d)", changes[i].name, seed))
			h.checkSums(h.bothDays())
			from := h.moment()
			h.checkSums(record.Span{From: from, To: from.Add(rollup.Slot * time.Duration(1+h.random.IntN(25)))})
		}
		h.check(h.eagerRoller().Run(t.Context()))
		h.checkRollups("rolling up")
	}
}

func TestARollupIsNotStoredIfARowArrivesWhileItIsMade(t *testing.T) {
	h := newRolledHistory(t, 1)
	h.store(h.request(h.midnight))
	hour := record.Span{From: h.midnight, To: h.midnight.Add(rollup.Hour)}
	for _, arrives := range []bool{true, false} {
		h.check(h.eagerRoller().Make(t.Context(), []interval.Interval{interval.Of(hour)},
			func() ([]*rollup.Rollup, error) {
				made, err := rollup.MakeHour(t.Context(), h.DB, hour, false)
				if arrives {
					h.store(h.request(h.midnight))
				}
				return made, err
			}))
		if stored := len(h.rolled()) > 0; stored == arrives {
			t.Errorf("a row arrived: %v; the rollup was stored: %v", arrives, stored)
		}
		h.checkSums(hour)
	}
}

func TestASpoiltCacheMisleadsNobodyAndIsMadeAgain(t *testing.T) {
	for name, spoil := range map[string]string{
		"emptied":    "DELETE FROM rollups",
		"garbled":    "UPDATE rollups SET main = substr(main, 1, 90) || zeroblob(9) || substr(main, 100)",
		"no detail":  "UPDATE rollups SET detail = NULL",
		"mixed up":   "UPDATE rollups SET main = (SELECT main FROM rollups ORDER BY width LIMIT 1)",
		"unfinished": "UPDATE rollups SET claim = 'a killed process'",
		"no table":   "DROP TABLE rollups",
		"no trigger": "DROP TRIGGER rollups_requests_delete_old; DELETE FROM requests WHERE id = '1'",
		"other kind": "DROP TABLE rollups; CREATE TABLE rollups (to_at)",
	} {
		t.Run(name, func(t *testing.T) {
			h := newRolledHistory(t, 1)
			h.fillHour()
			h.store(h.request(h.midnight))
			h.exec("CREATE TABLE rollups_of_mine AS SELECT 1")
			h.check(h.RollUp(t.Context()))
			writer := newWriter(h.path, 100)
			defer writer.Close()

			h.exec(spoil)
			h.checkSums(h.bothDays())
			writer.Request(request(-1))
			eventually(t, "a request is recorded", func() bool { return must(h.Request(t.Context(), "-1")) != nil })

			ctx, stop := context.WithCancel(t.Context())
			var running sync.WaitGroup
			defer running.Wait()
			defer stop()
			k := &keeper{rollEvery: 10 * time.Millisecond, checkEvery: time.Hour}
			k.RollupOptions = RollupOptions{Path: h.path, Log: slog.New(slog.DiscardHandler)}
			running.Go(func() { k.run(ctx) })
			eventually(t, "the hour and the day are whole again", func() bool {
				whole := 0
				for _, span := range h.rolled() {
					if must(h.Rollup(ctx, span, true)) != nil {
						whole++
					}
				}
				return whole == 2
			})
			h.checkSums(h.bothDays())
			h.exec("SELECT * FROM rollups_of_mine")
		})
	}
}

func TestALongRequestIsFoundWithoutAScanInAnyFormat(t *testing.T) {
	h := newRolledHistory(t, 1)
	long := h.request(h.midnight.Add(-24 * time.Hour))
	long.LatencyMS = record.Millis(48 * time.Hour)
	over := h.request(h.midnight.AddDate(-1, 0, 0))
	over.LatencyMS = long.LatencyMS
	h.store(long, over)
	// A reader that knows one more step reads through views, as it does an older format.
	for _, steps := range [][]string{migrations(), append(migrations(), "ALTER TABLE requests ADD later")} {
		db := must(openReader(t.Context(), &readConnector{path: h.path, steps: steps}))
		t.Cleanup(func() { db.Close() })
		var found []string
		h.check(db.Reaching(t.Context(), h.midnight, 0, func(r *record.Request) error {
			found = append(found, r.ID)
			return nil
		}))
		var plan string
		h.check(db.query(t.Context(), func(rows *sql.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			plan += step + "\n"
			return err
		}, "EXPLAIN QUERY PLAN SELECT * FROM "+reachingRows, 1, 2, 3, schema.LongRequest.Milliseconds()))
		indexed := strings.Contains(plan, "long_requests") && strings.Contains(plan, "started_at>? AND started_at<?")
		if !cmp.Equal(found, []string{long.ID}) || !indexed || strings.Contains(plan, "SCAN") {
			t.Errorf("found %v by this plan:\n%s", found, plan)
		}
	}
}
