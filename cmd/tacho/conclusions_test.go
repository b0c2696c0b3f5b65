package main

import (
	"testing"
	"time"

	"tacho/store"
	"tacho/store/record"
)

func TestADatabaseOfCalibrationsShowsThem(t *testing.T) {
	u := newUser(t)
	db := must(store.Create(t.Context(), u.path("tacho.db")))
	made := time.Now().Add(-time.Hour)
	err := db.Load(t.Context(), func(l *store.Loader) error {
		l.Calibration(&record.Calibration{
			ID:       "only",
			Upstream: record.DefaultUpstream,
			Model:    "bench-model",
			Span:     record.Span{From: made, To: made.Add(time.Minute)},
			Levels: []record.Level{
				{Concurrency: 1, Runs: 3, TotalTokS: 25, DecodeTokS: record.Some(26.0), PowerW: record.Some(40.0)},
			},
		})
		return nil
	})
	db.Close()
	if err != nil {
		t.Fatal(err)
	}
	u.write("t.toml", "[[upstream]]\nlaunch_price = 4000")
	for _, format := range []string{"text", "markdown", "html"} {
		contains(t, u.do("report --config t.toml --format "+format), "Calibration of bench-model", "0.65", "6.5")
	}
	contains(t, u.do("report --config t.toml --format json"), `"tok_per_w": 0.65`, `"tok_per_1k_usd": 6.5`)
	served := u.browse("--config", "t.toml")
	for _, path := range []string{"/", "/capacity"} {
		_, page := get(t, served.ui+path)
		contains(t, page, "0.65 tok/s per W", "6.5 tok/s per $1k")
	}
}
