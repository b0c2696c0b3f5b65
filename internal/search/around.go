package search

import (
	"context"
	"strings"
	"time"

	"tacho/store/record"
)

// maxBeside bounds the rows that are read for a request that took days.
const maxBeside = 100_000

// besideFields place a request in time, and name its client.
func besideFields() []string {
	return []string{
		"id", "started_at", "latency_ms", "ttft_ms", "forwarded_ms", "upstream", "client", "user_agent", "address",
		"key_hash", "purpose", "outcome", "error_kind", "concurrency", "stream", "completion_tokens",
	}
}

// Beside visits the other requests that r's upstream had while r was in flight, a calibration's too.
// It reports whether that was all of them. The id of one that started before r needs [IDOf].
func Beside(ctx context.Context, source Source, r *record.Request, visit func(*record.Request)) (all bool, err error) {
	upstream := r.Kind().Upstream
	rows := 0
	check := func(other *record.Request) error {
		rows++
		if rows > maxBeside {
			return errEnough
		}
		itself := other.ID == r.ID && other.StartedAt.Equal(r.StartedAt)
		if !itself && other.Kind().Upstream == upstream && other.AtServer().Duration() > 0 {
			visit(other)
		}
		return nil
	}
	err = inFlightAt(ctx, source, r.StartedAt, check)
	if err == nil {
		scan := &Scan{Query: record.Query{Span: r.Span(), Upstream: upstream}, Fields: besideFields()}
		err = sift(ctx, source, scan, check)
	}
	return err == nil, unlessEnough(err)
}

func inFlightAt(ctx context.Context, source Source, at time.Time, visit func(*record.Request) error) error {
	quick, ok := source.(indexed)
	if !ok {
		// Without an index of lengths, one that began over an hour before is missed.
		return source.Requests(ctx, record.Span{From: at.Add(-time.Hour), To: at}, func(r *record.Request) error {
			if !r.Span().To.After(at) {
				return nil
			}
			return visit(r)
		}, besideFields()...)
	}
	parts, err := quick.Parts(ctx)
	for i := 0; err == nil && i < len(parts); i++ {
		err = parts[i].Reaching(ctx, at, 0, visit, besideFields()...)
	}
	return err
}

// IDOf returns the id by which the source finds r. Where two hosts have one id, that is not the one stored.
func IDOf(ctx context.Context, source Source, r *record.Request) (string, error) {
	id := r.ID
	moment := record.Span{From: r.StartedAt, To: r.StartedAt.Add(time.Microsecond)}
	err := source.Requests(ctx, moment, func(other *record.Request) error {
		if other.Upstream == r.Upstream && strings.HasPrefix(other.ID, record.OnHost(r.ID, "")) {
			id = other.ID
		}
		return nil
	}, "id", "upstream")
	return id, err
}

// Peers returns finished requests to r's upstream and model, from the day up to an hour after it. It takes
// as many from each hour, so that a crowded one does not set what is usual. Those of r's client come apart.
func Peers(
	ctx context.Context, source Source, r *record.Request, rules record.Rules,
) (own, all []record.Request, err error) {
	const hours, perHour, rowsPerHour = 24, 40, 500
	kind := r.Kind()
	client := rules.NameOf(&kind)
	for hour := range hours {
		from := r.StartedAt.Add(-time.Duration(hour) * time.Hour)
		scan := &Scan{Query: record.Query{
			Span:     record.Span{From: from, To: from.Add(time.Hour)},
			Upstream: kind.Upstream,
			Model:    kind.Served,
			Show:     record.ShowTaken,
		}}
		scan.Fields = append(record.KindFields(), "id", "mean_concurrency", "reasoning_chars", "text_chunks")
		// The hour after r is read from its end, which is farthest from r's own trouble.
		scan.NewestFirst = hour == 0
		var rows, ownTaken, taken int
		err := sift(ctx, source, scan, func(other *record.Request) error {
			rows++
			if rows > rowsPerHour {
				return errEnough
			}
			if other.ID == r.ID || !scan.Query.Matches(other) || other.Kind().Marks.Has(record.Failed) {
				return nil
			}
			if taken < perHour {
				taken++
				all = append(all, *other)
			}
			if ownTaken < perHour && rules.Name(other) == client {
				ownTaken++
				own = append(own, *other)
			}
			return nil
		})
		if unlessEnough(err) != nil {
			return nil, nil, err
		}
	}
	return own, all, nil
}
