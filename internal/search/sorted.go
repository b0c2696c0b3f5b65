package search

import (
	"context"
	"slices"

	"tacho/store/record"
)

const (
	// keysPerPass trades a sort's memory, about 15 MB, against how often it passes over the rows.
	keysPerPass = 100_000
	// maxTies is the most requests of one moment that are put in the order of their ids.
	maxTies = 1024
)

// Sorted visits every match in the search's order. It may reuse the record.
func (s *Search) Sorted(ctx context.Context, visit func(*record.Request) error) error {
	if s.order.Column == ByTime {
		return s.byTime(ctx, visit)
	}
	return s.inPasses(ctx, keysPerPass, visit)
}

func (s *Search) byTime(ctx context.Context, visit func(*record.Request) error) error {
	var ties []record.Request
	flush := func() error {
		slices.SortFunc(ties, func(a, b record.Request) int {
			return s.order.compare(s.order.KeyOf(&a), s.order.KeyOf(&b))
		})
		for i := range ties {
			if err := visit(&ties[i]); err != nil {
				return err
			}
		}
		ties = ties[:0]
		return nil
	}
	err := s.each(ctx, s.span, Scan{NewestFirst: !s.order.Ascending}, func(r *record.Request) (err error) {
		if len(ties) == maxTies || len(ties) > 0 && !ties[0].StartedAt.Equal(r.StartedAt) {
			err = flush()
		}
		ties = append(ties, *r)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

func (s *Search) inPasses(ctx context.Context, size int, visit func(*record.Request) error) error {
	var at Position
	for {
		keys, more, err := s.keysAt(ctx, at, size)
		if err == nil {
			err = s.lookUp(ctx, keys, visit)
		}
		if err != nil || !more {
			return err
		}
		at.Key = new(keys[len(keys)-1])
	}
}
