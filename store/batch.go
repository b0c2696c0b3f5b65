package store

import (
	"time"

	"tacho/store/record"
)

// A batch is what waits to be written, with its counters and uptime summed up.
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

func (c *counters) addList(list []Count) {
	for _, more := range list {
		c.add(more.Minute, more.Counters)
	}
}

func (c *counters) list() []Count {
	var list []Count
	for key, row := range *c {
		list = append(list, Count{Minute: time.UnixMicro(key.minute), Counters: row})
	}
	return list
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

// forBackend returns b as a [Backend] takes it.
func (b *batch) forBackend() *Batch {
	out := &Batch{Requests: b.requests, Counts: b.counters.list()}
	for _, r := range b.readings {
		switch {
		case r.server != nil:
			out.ServerSamples = append(out.ServerSamples, *r.server)
		case r.gpu != nil:
			out.GPUSamples = append(out.GPUSamples, *r.gpu)
		default:
			out.Traits = append(out.Traits, r.traits...)
		}
	}
	for key, span := range b.uptime {
		uptime := record.Uptime{Upstream: key.upstream, Span: span}
		out.Runs = append(out.Runs, Run{ID: key.run, Uptime: uptime})
	}
	return out
}
