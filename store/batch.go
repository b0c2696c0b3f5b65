package store

import (
	"context"
	"database/sql"
	"time"

	"tacho/store/record"
)

// A batch is what waits to be written.
type batch struct {
	requests []*record.Request
	readings []reading
	counters counters
	uptime   map[uptimeKey]record.Span
}

type uptimeKey struct{ upstream, run string }

// counters are rows of the table of that name.
type counters map[counterKey]record.Counters

type counterKey struct {
	upstream string
	minute   int64
}

func (c *counters) add(at time.Time, more record.Counters) {
	if *c == nil {
		*c = counters{}
	}
	key := counterKey{upstream: more.Upstream, minute: at.Truncate(time.Minute).UnixMicro()}
	more.Lost += (*c)[key].Lost
	more.Other += (*c)[key].Other
	(*c)[key] = more
}

func (c *counters) addAll(other counters) {
	for key, more := range other {
		c.add(time.UnixMicro(key.minute), more)
	}
}

func (c *counters) lose(upstream string, at time.Time) {
	c.add(at, record.Counters{Upstream: upstream, Lost: 1})
}

func (c *counters) lost() (sum int64) {
	for _, row := range *c {
		sum += row.Lost
	}
	return sum
}

func (b *batch) empty() bool {
	return len(b.requests)+len(b.readings)+len(b.counters)+len(b.uptime) == 0
}

func (b *batch) addUptime(key uptimeKey, span record.Span) {
	if b.uptime == nil {
		b.uptime = map[uptimeKey]record.Span{}
	}
	if earlier, ok := b.uptime[key]; ok {
		span = span.Cover(earlier)
	}
	b.uptime[key] = span
}

// take moves all of other into b.
func (b *batch) take(other *batch) {
	b.requests = append(b.requests, other.requests...)
	b.readings = append(b.readings, other.readings...)
	b.counters.addAll(other.counters)
	for key, span := range other.uptime {
		b.addUptime(key, span)
	}
	*other = batch{}
}

// head is what one transaction takes: the oldest requests, and everything else.
func (b *batch) head() *batch {
	head := *b
	head.requests = b.requests[:min(len(b.requests), maxBatch)]
	return &head
}

func (b *batch) dropHead() {
	n := len(b.head().requests)
	clear(b.requests[:n])
	*b = batch{requests: b.requests[n:]}
}

// refusals are the rows of a batch that the database will never take.
type refusals struct {
	requests counters
	readings int64
	cause    error
}

// write adds b to tx. A row that is refused holds back no other; a request is then
// counted as lost. But if a newer format is to blame, a newer tacho can store it,
// and write fails.
func (b *batch) write(ctx context.Context, db *DB, tx *sql.Tx) (refusals, error) {
	var left refusals
	seen, err := b.writeRequests(ctx, tx, &left)
	if err == nil {
		err = b.writeRest(ctx, tx, seen, &left)
	}
	if refused(err) || err == nil && left.cause != nil {
		if err := db.checkFormat(ctx, tx); err != nil {
			return left, err
		}
	}
	return left, err
}

func (b *batch) writeRequests(ctx context.Context, tx *sql.Tx, left *refusals) (sightings, error) {
	seen := sightings{}
	if len(b.requests) == 0 {
		return seen, nil
	}
	requests, err := newInserter[record.Request](ctx, tx, "requests")
	if err != nil {
		return nil, err
	}
	for _, r := range b.requests {
		_, err := requests.add(ctx, r)
		switch {
		case err == nil:
			seen.add(r)
		case refused(err) && !schemaMismatch(err):
			left.requests.lose(r.Upstream, time.Now())
			left.cause = err
		default:
			return nil, err
		}
	}
	return seen, nil
}

func (b *batch) writeRest(ctx context.Context, tx *sql.Tx, seen sightings, left *refusals) error {
	tolerate := func(err error) error {
		if !refused(err) {
			return err
		}
		left.readings++
		left.cause = err
		return nil
	}
	if err := tolerate(seen.write(ctx, tx)); err != nil {
		return err
	}
	for _, r := range b.readings {
		if err := tolerate(r.write(ctx, tx)); err != nil {
			return err
		}
	}
	for key, span := range b.uptime {
		if err := tolerate(extendUptime(ctx, tx, key.upstream, run{id: key.run, Span: span})); err != nil {
			return err
		}
	}
	var all counters
	all.addAll(b.counters)
	all.addAll(left.requests)
	for key, c := range all {
		_, err := tx.ExecContext(ctx, `INSERT INTO counters (at, upstream, lost, other) VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET lost = lost + excluded.lost, other = other + excluded.other`,
			key.minute, key.upstream, c.Lost, c.Other)
		if err := tolerate(err); err != nil {
			return err
		}
	}
	return nil
}
