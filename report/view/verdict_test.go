package view

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

func hourOfWeek(hour float64) time.Time {
	return time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).Add(time.Duration(hour * float64(time.Hour)))
}

// weekOf reports on a week that fill has stored.
func weekOf(t *testing.T, fill func(*store.Loader)) *report.Report {
	t.Helper()
	db, err := store.Create(t.Context(), filepath.Join(t.TempDir(), "t.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Load(t.Context(), func(l *store.Loader) error {
		fill(l)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	week := record.Span{From: hourOfWeek(0), To: hourOfWeek(168)}
	r, err := report.Build(t.Context(), db, report.Options{Span: week, Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// serving watches an upstream between two hours, with one request of 3,600 tokens in each.
func serving(l *store.Loader, upstream string, from, to float64, prompt int64, tokS float64) {
	watched := record.Span{From: hourOfWeek(from), To: hourOfWeek(to)}
	l.Uptime(fmt.Sprint(upstream, from), record.Uptime{Upstream: upstream, Span: watched})
	for hour := from; hour < to; hour++ {
		l.Request(&record.Request{
			ID:               fmt.Sprint(upstream, hour),
			StartedAt:        hourOfWeek(hour),
			Upstream:         upstream,
			Client:           "app",
			Model:            "m",
			Outcome:          record.OK,
			LatencyMS:        record.Some(3600 / tokS * 1000),
			PromptTokens:     record.Some(prompt),
			CachedTokens:     record.Some[int64](0),
			CompletionTokens: record.Some[int64](3600),
		})
	}
}

func TestTheHeadlineCountsPromptsWhereTheyMatter(t *testing.T) {
	for prompt, want := range map[int64]string{
		100:    "Real utilization: 10% · 1 tok/s",
		7200:   "Real utilization: 10% · 1 tok/s",
		79_200: "Real utilization: 10% · 30% with prompts; 1 tok/s",
	} {
		r := weekOf(t, func(l *store.Loader) {
			level := record.Level{TotalTokS: 10, PrefillTokS: record.Some(100.0), InputTokens: 1024, OutputTokens: 512}
			c := &record.Calibration{ID: "c", Upstream: "default", Model: "m"}
			c.Span = record.Span{From: hourOfWeek(-2), To: hourOfWeek(-1)}
			for _, level.Concurrency = range []int{1, 2} {
				c.Levels = append(c.Levels, level)
			}
			l.Calibration(c)
			serving(l, "default", 0, 10, prompt, 10)
		})
		if u := r.Utilization[0]; !strings.Contains(Summary(r), want) || u.RealByPhase.V < u.Real.V {
			t.Errorf("prompts of %d give %v with them, and\n%s", prompt, u.RealByPhase, Summary(r))
		}
	}
}

func TestTheHeadlineGivesTheBusiestHour(t *testing.T) {
	r := &report.Report{}
	for busiest, want := range map[float64]bool{0.41: true, 0.1: false} {
		u := report.Utilization{Real: record.Some(0.1), EffectiveTokS: record.Some(1.0)}
		u.BusiestHour = &report.BusiestHour{Real: record.Some(busiest)}
		if got := realUtilization(r, &u).Detail; strings.HasSuffix(got, "% in its busiest hour") != want {
			t.Errorf("with %v: %s", busiest, got)
		}
	}
}

func TestAPartlyObservedPeriodIsComparedByRate(t *testing.T) {
	for from, want := range map[float64]string{
		-168: "(was 168)",
		-19:  "(was 19 in 19 h observed, 1 an hour against 1 now)",
	} {
		got := Summary(weekOf(t, func(l *store.Loader) { serving(l, "default", from, 168, 100, 40) }))
		if !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestReplicasHaveSpeedsOfTheirOwn(t *testing.T) {
	r := weekOf(t, func(l *store.Loader) {
		serving(l, "gpu1", 0, 10, 100, 40)
		serving(l, "gpu2", 0, 10, 100, 15)
	})
	speeds := map[string]string{}
	for _, b := range Latency(r).Blocks[:2] {
		for _, row := range b.Table.Rows {
			speeds[row[0].Text] = row[6].Text
		}
	}
	if got := fmt.Sprint(speeds); got != "map[app:– m on gpu1:40 m on gpu2:15]" {
		t.Error(got)
	}
}

func TestARunningServeIsNotToldToStart(t *testing.T) {
	unwatched := weekOf(t, func(*store.Loader) {})
	watched := weekOf(t, func(l *store.Loader) {
		l.Uptime("run", record.Uptime{Upstream: "default", Span: record.Span{From: hourOfWeek(0), To: hourOfWeek(5)}})
	})
	for text, want := range map[string]string{
		Empty(unwatched).Blocks[0].Text: "Start `tacho serve",
		Empty(watched).Blocks[0].Text:   "tacho ran for 5 h",
		Summary(unwatched):              "No requests were recorded",
		Summary(watched):                "tacho ran for 5 h",
	} {
		if !strings.Contains(text, want) || strings.Contains(text, "Start") != strings.Contains(want, "Start") {
			t.Errorf("%q, want %q", text, want)
		}
	}
}
