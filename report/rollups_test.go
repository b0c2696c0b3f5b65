package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/querystring"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/record"
)

// rowsOnly hides a store's rollups.
type rowsOnly struct{ Source }

func rolledUp(t *testing.T, fill func(*scene)) *store.DB {
	t.Helper()
	db := newDB(t, fill)
	if err := db.RollUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	if len(must(db.Rolled(t.Context(), record.AllTime()))) == 0 {
		t.Fatal("nothing was rolled up")
	}
	return db
}

// sameReport compares the JSON and the timelines, which JSON leaves out.
func sameReport(t *testing.T, got, want *Report) {
	t.Helper()
	lines := func(r *Report) []string {
		timelines := listOf(r.Utilization, func(u Utilization) *Timeline { return u.Timeline })
		return strings.Split(string(must(json.MarshalIndent([]any{r, timelines, r.Timeline}, "", " "))), "\n")
	}
	gotLines := lines(got)
	wantLines := lines(want)
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%+v %+v: got\n%s\nwant\n%s", got.Period, got.Filter,
				strings.Join(gotLines[max(i-8, 0):i+1], "\n"), wantLines[i])
		}
	}
}

// countsAreLists reads each finding's query back, as the web UI does, and tries it on every row.
func countsAreLists(t *testing.T, source Source, r *Report, rules record.Rules) {
	t.Helper()
	var rows []record.Request
	err := source.Requests(t.Context(), record.AllTime(), func(row *record.Request) error {
		rows = append(rows, *row)
		return nil
	}, record.KindFields()...)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range r.Findings {
		if f.RequestsQuery == "" {
			continue
		}
		values := must(url.ParseQuery(f.RequestsQuery))
		q := must(querystring.Decode(values))
		q.Rules = rules
		q.Span.From = must(time.Parse(time.RFC3339Nano, values.Get("from")))
		q.Span.To = must(time.Parse(time.RFC3339Nano, values.Get("to")))
		if id := values.Get("preset"); id != "" {
			q.Preset = r.Preset(id).Query().Preset
		}
		var listed int64
		for i := range rows {
			if q.Matches(&rows[i]) {
				listed++
			}
		}
		if listed != f.Requests {
			t.Errorf("%s counts %d, but %s lists %d", f.Kind, f.Requests, f.RequestsQuery, listed)
		}
		if !slices.Contains(slices.Collect(maps.Values(f.Evidence)), record.Some(float64(listed))) {
			t.Errorf("%s lists %d, which is not in its evidence: %v", f.Kind, listed, f.Evidence)
		}
		_, hasRate := f.Evidence["rate"]
		_, hasRates := f.Evidence["capped_rate"]
		if !hasRate && !hasRates && !strings.Contains(f.Message, unit.Count(listed)) {
			t.Errorf("%s lists %d, but says: %s", f.Kind, listed, f.Message)
		}
	}
}

// addTroubledServer adds an upstream that loads its model for each request, and later hangs.
func addTroubledServer(s *scene) {
	s.add(10, 0, 5*time.Minute, every(func(r *record.Request) {
		r.Upstream = "laptop"
		r.ServerLoadMS = record.Millis(8 * time.Second)
	}))
	s.add(6, time.Hour, time.Minute, every(func(r *record.Request) {
		r.Upstream = "laptop"
		r.Stream = record.Some(true)
		r.Outcome = record.ClientLeft
		r.LatencyMS = record.Millis(5 * time.Minute)
		r.CompletionTokens = n(0)
	}))
}

// addTroubledAgents adds a client that breaks its prefix, and one whose prompts are not cached.
func addTroubledAgents(s *scene) {
	from := func(client string) change {
		return every(func(r *record.Request) {
			r.Upstream = "agents"
			r.Client = client
		})
	}
	conversing(40, from("counts"), breaking(record.InSystem, 0))(s)
	conversing(40, from("sound"), cacheIsOff)(s)
}

func TestRollupsChangeNothingAndCountsAreLists(t *testing.T) {
	t.Parallel()
	counting := map[string]bool{}
	for seed, length := range []time.Duration{2 * time.Hour, 20 * time.Hour, 2 * time.Hour, 2 * day, 3 * time.Hour} {
		h := newHistory(uint64(seed), length)
		db := rolledUp(t, func(s *scene) {
			h.fill(s, 1800)
			addTroubledServer(s)
			addTroubledAgents(s)
		})
		whole := Options{Span: span(-day, 2*day), Zone: time.UTC}
		for _, opts := range []Options{whole, h.options(), h.options()} {
			r := must(Build(t.Context(), db, opts))
			sameReport(t, r, must(Build(t.Context(), rowsOnly{db}, opts)))
			countsAreLists(t, db, r, opts.Rules)
			for _, f := range r.Findings {
				if f.Requests > 0 {
					counting[f.Kind] = true
				}
			}
		}
	}
	for _, kind := range Kinds() {
		countsNone := slices.Contains([]string{"slower", "bypass_traffic", "low_utilization"}, kind)
		if counting[kind] == countsNone {
			t.Errorf("%s: seen with requests: %v", kind, counting[kind])
		}
	}
}

func TestANewRuleMendsRolledUpHistory(t *testing.T) {
	db := rolledUp(t, func(s *scene) {
		s.add(600, 0, time.Second, func(i int, r *record.Request) {
			r.Client = ""
			r.UserAgent = "curl"
			r.Address = fmt.Sprint("10.0.2.", i%3)
		})
	})
	check(t, build(t, db), `{"presets.#":3,"presets.0.client":"curl 10.0.2.0"}`)
	named := build(t, db, func(o *Options) {
		o.Rules = historyRules()
		o.Client = "scripts"
	})
	check(t, named, `{"presets.#":1,"presets.0.client":"scripts","presets.0.requests":600,"latency.total.n":600}`)
}

func TestSeveralDatabases(t *testing.T) {
	t.Parallel()
	host := func(seed uint64) string {
		db := rolledUp(t, func(s *scene) { newHistory(seed, time.Hour).fill(s, 700) })
		path := filepath.Join(t.TempDir(), fmt.Sprintf("host%d.db", seed))
		if err := db.Backup(t.Context(), path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	opts := Options{Span: span(-day, day), Zone: time.UTC}
	requests := func(paths ...string) int64 {
		set := must(store.OpenSet(t.Context(), paths...))
		defer set.Close()
		r := must(Build(t.Context(), set, opts))
		sameReport(t, r, must(Build(t.Context(), rowsOnly{set}, opts)))
		countsAreLists(t, set, r, nil)
		return r.Totals.Requests
	}
	one := host(1)
	other := host(2)
	copied := filepath.Join(t.TempDir(), "copy.db")
	original := must(store.Open(t.Context(), one))
	defer original.Close()
	if err := original.Backup(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	want := requests(one) + requests(other)
	if got := requests(one, other); got != want {
		t.Errorf("two hosts have %d requests, want %d", got, want)
	}
	if got := requests(one, other, copied); got != want {
		t.Errorf("with a copy they have %d requests, want %d", got, want)
	}
}
