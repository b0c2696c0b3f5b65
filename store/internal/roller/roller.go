// Package roller makes the rollups that a database lacks.
package roller

import (
	"context"
	"crypto/rand"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// settleTime is how long after an hour it is rolled up. Rows arrive at their end, and each
	// that comes later costs making the hour again.
	settleTime = 10 * time.Minute

	// FewestRows is what a span needs for a rollup. With fewer it is nearly as quickly read, and
	// its rollup would take a large share of the database.
	FewestRows     = 500
	fewestSlotRows = rollup.BusySlot
)

// A Cache is one host's rows, and the place for their rollups. A change to a row deletes the
// rollups and the claims that it bears on.
type Cache interface {
	rollup.Source
	// LatestRow returns the time of the last request or GPU sample before then.
	LatestRow(ctx context.Context, before int64) (record.Opt[int64], error)
	// HasRows reports whether span has that many requests and GPU samples.
	HasRows(ctx context.Context, span interval.Interval, rows int) (bool, error)
	// Claim takes the place of the spans' rollups, and of earlier claims. Once it has returned,
	// every change to their rows can either be read or will delete the claim.
	Claim(ctx context.Context, spans []interval.Interval, claim string) error
	// Fill stores the rollups of those spans that still have the claim.
	Fill(ctx context.Context, rollups map[interval.Interval]rollup.Encoded, claim string) error
}

// A Roller fills a cache.
type Roller struct {
	// A span with fewer rows gets no rollup.
	FewestRows, FewestSlotRows int
	// Rest is called after each piece of work with how long that took.
	Rest func(worked time.Duration)

	cache Cache
	codec *rollup.Codec
	// span is the time that may be rolled up.
	span interval.Interval
	made map[interval.Interval]bool
}

// New returns a roller that never rests. A retention of zero means forever.
func New(cache Cache, codec *rollup.Codec, now time.Time, retention time.Duration) *Roller {
	r := &Roller{
		FewestRows:     FewestRows,
		FewestSlotRows: fewestSlotRows,
		Rest:           func(time.Duration) {},
		cache:          cache,
		codec:          codec,
	}
	r.span.To = now.Add(-settleTime).UnixMicro()
	if retention > 0 {
		// What is being pruned would lose its rollup every minute.
		r.span.From = now.Add(-retention).UnixMicro()
	}
	return r
}

// Run takes the latest days first, as they are the likeliest to be asked for.
func (r *Roller) Run(ctx context.Context) error {
	rolled, err := r.cache.Rolled(ctx, r.span.Span())
	if err != nil {
		return err
	}
	r.made = map[interval.Interval]bool{}
	for _, span := range rolled {
		r.made[interval.Of(span)] = true
	}
	for before := r.span.To; ; {
		for r.made[interval.Step(before-1, rollup.Day.Microseconds())] {
			before = interval.Floor(before-1, rollup.Day.Microseconds())
		}
		latest, err := r.cache.LatestRow(ctx, before)
		if err != nil || !latest.Known || latest.V < r.span.From {
			return err
		}
		day := interval.Step(latest.V, rollup.Day.Microseconds())
		if err := r.rollDay(ctx, day); err != nil {
			return err
		}
		before = day.From
	}
}

func (r *Roller) rollDay(ctx context.Context, day interval.Interval) error {
	if r.made[day] {
		return nil
	}
	if worth, err := r.cache.HasRows(ctx, day, r.FewestRows); !worth {
		return err
	}
	for at := day.From; at < day.To; at += rollup.Hour.Microseconds() {
		if err := r.rollHour(ctx, interval.Step(at, rollup.Hour.Microseconds())); err != nil {
			return err
		}
	}
	if day.Within(r.span) != day {
		return nil
	}
	return r.Make(ctx, []interval.Interval{day}, func() (made []*rollup.Rollup, err error) {
		err = rollup.Walk(ctx, r.cache, day.Span(), rollup.Options{Detail: true}, func(whole *rollup.Rollup) error {
			made = append(made, whole)
			return nil
		})
		return made, err
	})
}

func (r *Roller) rollHour(ctx context.Context, hour interval.Interval) error {
	if r.made[hour] || hour.Within(r.span) != hour {
		return nil
	}
	if worth, err := r.cache.HasRows(ctx, hour, r.FewestRows); !worth {
		return err
	}
	slots, err := r.slotsToMake(ctx, hour)
	if err != nil {
		return err
	}
	return r.Make(ctx, append(slots, hour), func() ([]*rollup.Rollup, error) {
		return rollup.MakeHour(ctx, r.cache, hour.Span(), len(slots) > 0)
	})
}

func (r *Roller) slotsToMake(ctx context.Context, hour interval.Interval) (slots []interval.Interval, _ error) {
	if busy, err := r.cache.HasRows(ctx, hour, r.FewestSlotRows); !busy {
		return nil, err
	}
	for at := hour.From; at < hour.To; at += rollup.Slot.Microseconds() {
		slot := interval.Step(at, rollup.Slot.Microseconds())
		worth, err := r.cache.HasRows(ctx, slot, r.FewestSlotRows)
		if err != nil {
			return nil, err
		}
		if worth && !r.made[slot] {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// Make stores the rollups of some spans, and holds no lock while compute reads their rows.
// It claims them first. A row that changes meanwhile deletes the claim, and what was
// computed without it is then not stored.
func (r *Roller) Make(ctx context.Context, spans []interval.Interval, compute func() ([]*rollup.Rollup, error)) error {
	began := time.Now()
	claim := rand.Text()
	if err := r.cache.Claim(ctx, spans, claim); err != nil {
		return err
	}
	made, err := compute()
	if err != nil {
		return err
	}
	encoded, err := r.encode(spans, made)
	if err != nil {
		return err
	}
	err = r.cache.Fill(ctx, encoded, claim)
	r.Rest(time.Since(began))
	return err
}

// encode gives an empty rollup to a span whose rows all proved not to count.
func (r *Roller) encode(
	spans []interval.Interval, made []*rollup.Rollup,
) (map[interval.Interval]rollup.Encoded, error) {
	encoded := map[interval.Interval]rollup.Encoded{}
	for _, span := range spans {
		chosen := &rollup.Rollup{Span: span, Detail: &rollup.Breakdown{}}
		for _, candidate := range made {
			if candidate.Span == span {
				chosen = candidate
			}
		}
		var err error
		if encoded[span], err = r.codec.Encode(chosen); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

// Decode returns nil unless what is stored is a whole rollup of span. The rows can still tell.
func Decode(codec *rollup.Codec, stored rollup.Encoded, span record.Span, detail bool) *rollup.Rollup {
	r, damage := codec.Decode(stored)
	if damage != nil || r.Span != interval.Of(span) || detail && r.Detail == nil {
		return nil
	}
	return r
}
