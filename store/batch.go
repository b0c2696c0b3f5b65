package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"tacho/store/record"
)

// A batch is what waits to be written.
type batch struct {
	requests []*record.Request
	readings []reading
	counters map[counterKey]*record.Counters
}

type counterKey struct {
	upstream string
	minute   int64
}

func (b *batch) empty() bool { return len(b.requests)+len(b.readings)+len(b.counters) == 0 }

func (b *batch) count(upstream string, at time.Time) *record.Counters {
	key := counterKey{upstream, at.Truncate(time.Minute).UnixMicro()}
	if b.counters == nil {
		b.counters = map[counterKey]*record.Counters{}
	}
	if b.counters[key] == nil {
		b.counters[key] = &record.Counters{Upstream: upstream}
	}
	return b.counters[key]
}

// take moves all of other into b.
func (b *batch) take(other *batch) {
	b.requests, b.readings = append(b.requests, other.requests...), append(b.readings, other.readings...)
	for key, c := range other.counters {
		sum := b.count(key.upstream, time.UnixMicro(key.minute))
		sum.Lost, sum.Other = sum.Lost+c.Lost, sum.Other+c.Other
	}
	*other = batch{}
}

// write commits the oldest requests and everything else, and returns how many
// requests that was. On an error b is unchanged.
func (b *batch) write(ctx context.Context, db *DB, beat *heartbeat, upstreams []string) (int, error) {
	n := min(len(b.requests), maxBatch)
	err := db.update(ctx, func(tx *sql.Tx) error {
		if err := insert(ctx, tx, "requests", b.requests[:n]...); err != nil {
			return err
		}
		seen := sightings{}
		for _, r := range b.requests[:n] {
			seen.add(r)
		}
		for _, write := range append(slices.Clip(b.readings), seen.write) {
			if err := write(ctx, tx); err != nil {
				return err
			}
		}
		for key, c := range b.counters {
			if _, err := tx.ExecContext(ctx, `INSERT INTO counters VALUES (?, ?, ?, ?)
				ON CONFLICT DO UPDATE SET lost = lost + excluded.lost, other = other + excluded.other`,
				key.minute, key.upstream, c.Lost, c.Other); err != nil {
				return err
			}
		}
		return beat.write(ctx, tx, upstreams)
	})
	if err != nil {
		return 0, err
	}
	beat.written()
	clear(b.requests[:n])
	*b = batch{requests: b.requests[n:]}
	return n, nil
}
