package report

import (
	"errors"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

func TestAnUploadIsNotTheServersTime(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, 100*time.Second)
		s.Request(&record.Request{
			ID:        "stalled",
			StartedAt: at(0),
			Upstream:  "default",
			Outcome:   record.Rejected,
			LatencyMS: record.Some(81_000.0),
		})
		s.add(1, 85*time.Second, 0, every(func(r *record.Request) {
			r.ForwardedMS = record.Some(2000.0)
			r.TTFTMS = record.Some(2050.0)
		}))
	})
	check(t, build(t, db), `{"utilization.0.busy":0.08,"latency.first_token.p50_ms":50,
		"latency.total.p50_ms":10000,"totals.rejected":1}`)
}

func TestPresetIDsAreDistinct(t *testing.T) {
	db := newDB(t, func(s *scene) {
		tight(30, 3, every(func(r *record.Request) { r.Preset = "gpu1/chat" }))(s)
		tight(40, 4, every(func(r *record.Request) {
			r.Upstream = "gpu1"
			r.Preset = "chat"
		}))(s)
	})
	r := build(t, db)
	check(t, r, `{"presets.#.id":["gpu1/chat","gpu1/chat~2"],"findings.#.requests":[4,3]}`)
	countsAreLists(t, db, r, nil)
	for id, want := range map[string]int{"gpu1/chat": 2, "gpu1/chat~2": 1, "chat": 1} {
		ignoring := build(t, db, func(o *Options) { o.Ignore = []Ignore{{Kind: "cap_too_tight", Preset: id}} })
		if len(ignoring.Ignored) != want {
			t.Errorf("%q silences %d findings, want %d", id, len(ignoring.Ignored), want)
		}
	}
}

func TestAFilterMayBeAPartOfAName(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.Uptime("other", record.Uptime{Upstream: "gpu1", Span: span(0, day)})
		s.add(1, 0, time.Hour, nil)
		s.add(2, 0, time.Hour, every(func(r *record.Request) { r.Client = "app-two" }))
		s.add(4, 0, time.Hour, every(func(r *record.Request) {
			r.Client = "opencode 10.0.0.7"
			r.Upstream = "gpu1"
			r.Model = "Qwen3-32B:latest"
		}))
	})
	filtered := func(f Filter) (*Report, error) {
		opts := Options{Span: span(0, day), Client: f.Client, Model: f.Model, Upstream: f.Upstream}
		return Build(t.Context(), db, opts)
	}
	for filter, want := range map[Filter]string{
		{Client: "opencode"}:           `{"totals.requests":4,"filter.client":"opencode 10.0.0.7"}`,
		{Client: "app"}:                `{"totals.requests":1}`,
		{Client: "APP "}:               `{"totals.requests":1}`,
		{Model: "qwen"}:                `{"totals.requests":4,"filter.model":"Qwen3-32B"}`,
		{Upstream: "GPU", Client: "p"}: `{"totals.requests":4,"utilization.#.upstream":["gpu1"]}`,
		{Client: "nobody"}:             `{"totals.requests":0,"not_measured.0.kind":"filter"}`,
	} {
		check(t, must(filtered(filter)), want)
	}
	_, err := filtered(Filter{Client: "ap"})
	if !errors.Is(err, ErrAmbiguous) || !strings.Contains(err.Error(), `"app-two", "app"`) {
		t.Errorf("got %v, want the candidates", err)
	}
}

func TestOddPeriods(t *testing.T) {
	db := newDB(t, hourly(3))
	year := func(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }
	for period, want := range map[record.Span]int64{
		{From: year(1960), To: year(1961)}: 0,
		{From: year(1960), To: year(2060)}: 3,
		{From: year(1), To: year(9999)}:    3,
		span(0, time.Microsecond):          1,
		span(0, 0):                         0,
		span(day, 0):                       0,
	} {
		r := build(t, db, func(o *Options) { o.Span = period })
		if r.Totals.Requests != want {
			t.Errorf("%v has %d requests, want %d", period, r.Totals.Requests, want)
		}
	}
}

func TestWorkBesideAnEarlierRequestTakesTime(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.calibrate(-day, 20, 38, 70)
		s.add(1, -time.Minute, 0, every(func(r *record.Request) { r.LatencyMS = record.Millis(time.Hour) }))
		s.add(2, 0, 0, nil)
	})
	check(t, build(t, db), `{"what_if.0.took_s":10}`)
}
