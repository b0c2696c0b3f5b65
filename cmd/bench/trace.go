package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tacho/store"
	"tacho/store/exchange"
	"tacho/store/record"
)

// A trace is a real server's requests, in order of their start.
type trace []*record.Request

// readTrace reads gzipped JSONL, as `tacho import` takes it.
func readTrace(path string) (t trace, _ error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	reader := exchange.Reader{ParseTime: func(text string, zone *time.Location) (time.Time, error) {
		return time.ParseInLocation(time.RFC3339, text, zone)
	}}
	if err := reader.Read(lines, func(r *record.Request) { t = append(t, new(*r)) }); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(t) < 2 {
		return nil, fmt.Errorf("%s has too few requests", path)
	}
	slices.SortStableFunc(t, func(a, b *record.Request) int { return a.StartedAt.Compare(b.StartedAt) })
	return t, nil
}

func (t trace) start() time.Time      { return t[0].StartedAt }
func (t trace) length() time.Duration { return t[len(t)-1].StartedAt.Sub(t.start()) }
func (t trace) middle() time.Time     { return t.start().Add(t.length() / 2) }
func (t trace) rate() float64         { return float64(len(t)) / t.length().Seconds() }

func latencyOf(r *record.Request) record.Opt[float64]    { return r.LatencyMS }
func firstTokenOf(r *record.Request) record.Opt[float64] { return r.TTFTMS }

// percentile is of the requests that succeeded, by nearest rank.
func (t trace) percentile(of func(*record.Request) record.Opt[float64], p float64) float64 {
	var values []float64
	for _, r := range t {
		if v := of(r); v.Known && r.Outcome == record.OK {
			values = append(values, v.V)
		}
	}
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[int(math.Ceil(p*float64(len(values))))-1]
}

// slowed has time itself pass slower from a moment on, so that the server loses that share of its
// speed at the very same loads.
func (t trace) slowed(from time.Time, share float64) (slow trace) {
	for _, original := range t {
		r := *original
		if since := r.StartedAt.Sub(from); since >= 0 {
			r.StartedAt = from.Add(time.Duration(float64(since) / (1 - share)))
			for _, ms := range []*record.Opt[float64]{&r.LatencyMS, &r.TTFTMS, &r.LastTokenMS} {
				ms.V /= 1 - share
			}
		}
		slow = append(slow, &r)
	}
	return slow
}

// stored imports the trace into a database that lasts as long as use runs.
func (t trace) stored(ctx context.Context, use func(*store.Set) error) (err error) {
	folder, err := os.MkdirTemp("", "tacho-trace")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "trace.db")
	_, err = store.Import(ctx, path, func(_ context.Context, add func(*record.Request)) error {
		for i, r := range t {
			own := *r
			// Two stages of a run may number their requests alike.
			own.ID = fmt.Sprint(i)
			add(&own)
		}
		return nil
	})
	if err != nil {
		return err
	}
	db, err := store.OpenSet(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}
