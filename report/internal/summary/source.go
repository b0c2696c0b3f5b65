package summary

import (
	"context"
	"time"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A Source is where the records are kept. It is [tacho/report.Source].
type Source interface {
	Facts(ctx context.Context, span record.Span) (*record.Facts, error)
	Requests(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error)
	GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error
	ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error
}

// An indexed source has rollups.
type indexed interface {
	// Background is Facts, but may leave out the figures about requests.
	Background(ctx context.Context, span record.Span) (*record.Facts, error)
	// Parts are sources that share no upstream, and together hold all the rows.
	Parts(ctx context.Context) ([]rollup.Source, error)
}

// factsOf may leave out the figures about requests.
func factsOf(ctx context.Context, source Source, span record.Span) (*record.Facts, error) {
	if quick, ok := source.(indexed); ok {
		return quick.Background(ctx, span)
	}
	return source.Facts(ctx, span)
}

// partsOf returns where a source's rollups come from. One that has only rows needs the lookback.
func partsOf(ctx context.Context, source Source, lookback time.Duration) ([]rollup.Source, error) {
	if quick, ok := source.(indexed); ok {
		return quick.Parts(ctx)
	}
	return []rollup.Source{unrolled{Source: source, lookback: lookback}}, nil
}

// unrolled is a source that has only rows.
type unrolled struct {
	Source
	lookback time.Duration
}

func (unrolled) Rolled(context.Context, record.Span) ([]record.Span, error) { return nil, nil }

func (unrolled) Rollup(context.Context, record.Span, bool) (*rollup.Rollup, error) { return nil, nil }

func (u unrolled) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	ended := at.Add(-margin)
	return u.Requests(ctx, record.Span{From: ended.Add(-u.lookback), To: at}, func(r *record.Request) error {
		if r.Span().To.After(ended) {
			return visit(r)
		}
		return nil
	}, fields...)
}
