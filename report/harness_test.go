package report

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store"
	"tacho/store/record"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// at is a time in or around the week that the tests report on.
func at(offset time.Duration) time.Time {
	return time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).Add(offset)
}

func span(from, to time.Duration) record.Span { return record.Span{From: at(from), To: at(to)} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func n(v int) record.Opt[int64] { return record.Some(int64(v)) }

// A scene fills a real database.
type scene struct {
	*store.Loader
	ids int
}

func newDB(t testing.TB, fill func(*scene)) *store.DB {
	db := must(store.Create(t.Context(), filepath.Join(t.TempDir(), "t.db")))
	t.Cleanup(func() { db.Close() })
	if err := db.Load(t.Context(), func(l *store.Loader) error { fill(&scene{Loader: l}); return nil }); err != nil {
		t.Fatal(err)
	}
	return db
}

func (s *scene) up(from, to time.Duration) {
	s.Uptime(fmt.Sprint(from), record.Uptime{Upstream: "default", Span: span(from, to)})
}

func ordinaryRequest(id int, start time.Duration) *record.Request {
	return &record.Request{
		ID:               fmt.Sprint(id),
		StartedAt:        at(start),
		Upstream:         "default",
		Client:           "app",
		Model:            "m",
		API:              record.Chat,
		Outcome:          record.OK,
		LatencyMS:        record.Some(10_000.0),
		PromptTokens:     n(100),
		CompletionTokens: n(200),
		CompletionSource: record.Reported,
		ReasoningTokens:  n(0),
		MaxTokens:        n(4000),
		CapState:         record.CapSet,
		Truncated:        record.Some(false),
		Answered:         record.Some(true),
		Concurrency:      n(1),
		ContextWindow:    n(262144),
	}
}

// add adds ordinary requests, one each step from start. change may alter each.
func (s *scene) add(count int, start, step time.Duration, change func(i int, r *record.Request)) {
	for i := range count {
		s.ids++
		r := ordinaryRequest(s.ids, start+time.Duration(i)*step)
		if change != nil {
			change(i, r)
		}
		s.Request(r)
	}
}

// calibrate adds a curve with these totals at 1, 2, 4 and so on. It takes an hour.
func (s *scene) calibrate(start time.Duration, totals ...float64) {
	c := &record.Calibration{ID: fmt.Sprint(start), Upstream: "default", Model: "m", Span: span(start, start+time.Hour), InputTokens: 1024, OutputTokens: 512}
	for i, total := range totals {
		c.Levels = append(c.Levels, record.Level{Concurrency: 1 << i, Runs: 3, TotalTokS: total, DecodeTokS: record.Some(total / float64(int(1)<<i)),
			PowerW: record.Some(40.0), PrefillTokS: record.Some(20_000.0), InputTokens: 1024, OutputTokens: 512})
	}
	s.Calibration(c)
}

func (s *scene) trait(when time.Duration, key record.TraitKey, value string) {
	s.Traits(record.Traits{key: value}.List(at(when), "default", "", record.Probed))
}

func build(t testing.TB, db *store.DB, change ...func(*Options)) *Report {
	opts := Options{Span: span(0, week), Zone: time.UTC}
	for _, c := range change {
		c(&opts)
	}
	return must(Build(t.Context(), db, opts))
}

// check compares the report's JSON with want, an object of paths and values.
func check(t testing.TB, r *Report, want string) {
	t.Helper()
	if !json.Valid([]byte(want)) {
		t.Fatalf("not JSON: %s", want)
	}
	doc := gjson.ParseBytes(must(json.Marshal(r)))
	for path, w := range gjson.Parse(want).Map() {
		if got := doc.Get(path); got.Raw != w.Raw {
			t.Errorf("%s = %s, want %s", path, got.Raw, w.Raw)
		}
	}
}
