package webui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"tacho/internal/interval"
	"tacho/internal/search"
	"tacho/report/unit"
	"tacho/store/record"
)

// The picture's bounds. Every request that is read is counted, whether it is drawn or not.
const (
	maxBars, maxGroups = 48, 6
	maxNeighbours      = 100
)

// A neighbour is what one client had at the server during a request.
type neighbour struct {
	name     string
	requests int64
	// time sums up how long each was there beside the request, in microseconds.
	time int64
	// sample has every stride-th of them, in order of arrival.
	sample []*record.Request
	stride int64
}

func (n *neighbour) add(r *record.Request, shared int64) {
	if n.requests%n.stride == 0 {
		n.sample = append(n.sample, new(*r))
	}
	n.requests++
	n.time += shared
	if len(n.sample) == 4*maxBars {
		n.keep(2 * maxBars)
		n.stride *= 2
	}
}

// keep thins the sample evenly.
func (n *neighbour) keep(most int) {
	have := len(n.sample)
	most = min(most, have)
	for i := range most {
		n.sample[i] = n.sample[i*have/most]
	}
	n.sample = n.sample[:most]
}

// A company is what else the upstream had during a request.
type company struct {
	// neighbours are in order of their time.
	neighbours     []*neighbour
	requests, time int64
	complete       bool
	// samples are the server's own that say how long its queue was.
	samples []record.ServerSample
}

func companyOf(ctx context.Context, source Source, r *record.Request, rules record.Rules) (c *company, err error) {
	c = &company{}
	own := interval.Of(r.Span())
	byName := map[string]*neighbour{}
	c.complete, err = search.Beside(ctx, source, r, func(other *record.Request) {
		shared := interval.Of(other.AtServer()).Within(own).Length()
		if shared == 0 {
			return
		}
		name := clientName(rules.Name(other))
		if other.Purpose == record.PurposeCalibration {
			name = "a calibration"
		} else if byName[name] == nil && len(byName) >= maxNeighbours {
			name = record.Others
		}
		n := cmp.Or(byName[name], &neighbour{name: name, stride: 1})
		byName[name] = n
		n.add(other, shared)
		c.requests++
		c.time += shared
	})
	if err != nil {
		return nil, err
	}
	c.neighbours = slices.SortedFunc(maps.Values(byName), func(a, b *neighbour) int {
		return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.name, b.name))
	})
	if err := c.choose(ctx, source, r); err != nil {
		return nil, err
	}
	return c, c.readSamples(ctx, source, r)
}

// choose leaves each neighbour the requests to draw. What a small one does not need goes to the larger.
func (c *company) choose(ctx context.Context, source Source, r *record.Request) (err error) {
	shown := slices.Clone(c.neighbours[:min(len(c.neighbours), maxGroups)])
	slices.SortStableFunc(shown, func(a, b *neighbour) int { return cmp.Compare(a.requests, b.requests) })
	left := maxBars
	for i, n := range shown {
		n.keep(left / (len(shown) - i))
		left -= len(n.sample)
		for _, other := range n.sample {
			if !other.StartedAt.Before(r.StartedAt) {
				break
			}
			if other.ID, err = search.IDOf(ctx, source, other); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *company) readSamples(ctx context.Context, source Source, r *record.Request) error {
	kind := r.Kind()
	span := frameOf(r).Span()
	span.To = span.To.Add(record.SampleEvery)
	return source.ServerSamples(ctx, span, func(s *record.ServerSample) error {
		if s.Upstream == kind.Upstream && s.Waiting.Known && (s.Engine == "" || kind.UsesModel(s.Engine)) {
			c.samples = append(c.samples, *s)
		}
		return nil
	})
}

// queuedDuring is the highest of the readings that were taken in a span.
func (c *company) queuedDuring(span record.Span) (most record.Opt[int64]) {
	for _, s := range c.samples {
		if span.Contains(s.To) {
			most = record.Max(most, s.Waiting)
		}
	}
	return most
}

// busiest is the client that had most of the time, or empty.
func (c *company) busiest() string {
	if len(c.neighbours) == 0 || 2*c.neighbours[0].time <= c.time || c.neighbours[0].name == record.Others {
		return ""
	}
	return c.neighbours[0].name
}

func (c *company) shareOf(n *neighbour) string {
	return unit.Percent(record.Some(unit.Round(float64(n.time)/float64(c.time), 2)))
}

func (c *company) summary(upstream string) string {
	if c.requests == 0 {
		return "tacho saw no other request on " + upstream + " during it."
	}
	text := unit.Of(c.requests, "other request") + " ran on " + upstream + " during it"
	if !c.complete {
		text = "At least " + text + ", and only those are counted"
	}
	first := c.neighbours[0]
	if len(c.neighbours) == 1 {
		return text + ", from " + first.name + "."
	}
	return fmt.Sprintf("%s. The most came from %s, with %s of their time there.", text, first.name, c.shareOf(first))
}
