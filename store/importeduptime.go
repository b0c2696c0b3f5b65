package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"tacho/store/record"
)

// MaxImportedSilence is the longest time without a request that still counts as idle in
// imported logs. It holds a weekend with a holiday on each side. In a longer one, it is
// more likely that nothing was logged, so every [Member] splits an import's run there.
const MaxImportedSilence = 5 * 24 * time.Hour

// maxSeam is the same between two imports. Nothing says that the server was watched then,
// so only what is plainly one log in two pieces is joined.
const maxSeam = time.Hour

// stretches are, for each upstream, the spans that count as observed, in order.
type stretches map[string][]record.Span

// add takes an upstream's spans in order of their starts, and bridges a silence up to that long.
func (s stretches) add(upstream string, span record.Span, silence time.Duration) {
	spans := s[upstream]
	if last := len(spans) - 1; last >= 0 && span.From.Sub(spans[last].To) <= silence {
		spans[last] = spans[last].Cover(span)
		return
	}
	s[upstream] = append(spans, span)
}

// write moves them into a schema's uptime, as runs named "import" and their start.
func (s stretches) write(ctx context.Context, tx *sql.Tx, schema string) error {
	for upstream, spans := range s {
		for _, span := range spans {
			_, err := tx.ExecContext(ctx, "INSERT INTO "+schema+`.uptime (upstream, run, from_at, to_at)
				VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET to_at = max(to_at, excluded.to_at)`,
				upstream, fmt.Sprint("import ", span.From.UnixMicro()), span.From.UnixMicro(), span.To.UnixMicro())
			if err != nil {
				return err
			}
		}
	}
	clear(s)
	return nil
}

// joinImportedUptime adds the staged runs to the target's imported ones.
func joinImportedUptime(ctx context.Context, tx *sql.Tx) error {
	// One import may have been staged in several parts.
	if err := joinRuns(ctx, tx, "main", "SELECT * FROM main.uptime", MaxImportedSilence); err != nil {
		return err
	}
	const both = `SELECT upstream, from_at, to_at FROM main.uptime
		UNION ALL SELECT upstream, from_at, to_at FROM target.uptime WHERE run GLOB 'import *'`
	return joinRuns(ctx, tx, "target", both, maxSeam)
}

// joinRuns replaces a schema's imported runs by those of a query, joined.
func joinRuns(ctx context.Context, tx *sql.Tx, schema, runs string, silence time.Duration) error {
	rows, err := tx.QueryContext(ctx, "SELECT upstream, from_at, to_at FROM ("+runs+") ORDER BY from_at")
	if err != nil {
		return err
	}
	defer rows.Close()
	joined := stretches{}
	for rows.Next() {
		var upstream string
		var from, to int64
		if err := rows.Scan(&upstream, &from, &to); err != nil {
			return err
		}
		joined.add(upstream, record.Span{From: time.UnixMicro(from), To: time.UnixMicro(to)}, silence)
	}
	if err := rows.Err(); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM "+schema+".uptime WHERE run GLOB 'import *'"); err != nil {
		return err
	}
	return joined.write(ctx, tx, schema)
}

// uptime returns the runs that touch span.
//
// Format 4 kept all of an upstream's imports as one run, named "import". Its silences
// are found here, so that a file which is only read is right too.
func (db *DB) uptime(ctx context.Context, span record.Span) ([]record.Uptime, error) {
	const touching = "uptime WHERE to_at >= ? AND from_at < ? AND run "
	from := span.From.UnixMicro()
	to := span.To.UnixMicro()
	var runs, unbroken []record.Uptime
	if err := collect(ctx, db, &runs, touching+"!= 'import'", from, to); err != nil {
		return nil, err
	}
	if err := collect(ctx, db, &unbroken, touching+"= 'import'", from, to); err != nil {
		return nil, err
	}
	for _, whole := range unbroken {
		pieces, err := db.splitAtSilences(ctx, whole)
		if err != nil {
			return nil, err
		}
		for _, piece := range pieces {
			if !piece.To.Before(span.From) && piece.From.Before(span.To) {
				runs = append(runs, record.Uptime{Upstream: whole.Upstream, Span: piece})
			}
		}
	}
	return runs, nil
}

// splitAtSilences leaps from a request to the last one that can follow it in the same
// stretch, and so reads only a few for each week.
func (db *DB) splitAtSilences(ctx context.Context, whole record.Uptime) ([]record.Span, error) {
	var pieces []record.Span
	piece := record.Span{From: whole.From, To: whole.From}
	after := whole.From.Add(-time.Microsecond)
	for piece.To.Add(MaxImportedSilence).Before(whole.To) {
		reach := record.Span{From: after, To: piece.To.Add(MaxImportedSilence)}
		next, err := db.oneRequest(ctx, whole.Upstream, reach, newestFirst())
		if errors.Is(err, sql.ErrNoRows) {
			pieces = append(pieces, piece)
			next, err = db.oneRequest(ctx, whole.Upstream, record.Span{From: after, To: whole.To}, oldestFirst())
			piece = next
		}
		if errors.Is(err, sql.ErrNoRows) {
			return pieces, nil
		}
		if err != nil {
			return nil, db.explain(err)
		}
		piece = piece.Cover(next)
		after = next.From
	}
	piece.To = whole.To
	return append(pieces, piece), nil
}

// oneRequest returns the span of an upstream's first request, in that direction, that
// started after within.From and by within.To.
func (db *DB) oneRequest(ctx context.Context, upstream string, within record.Span, dir direction) (record.Span, error) {
	var from, to int64
	err := db.sql.QueryRowContext(ctx, `
		SELECT CAST(started_at AS INTEGER), CAST(started_at + latency_ms * 1000 AS INTEGER)
		FROM requests WHERE started_at >= ? AND started_at < ? AND coalesce(upstream, ?) = ?
		ORDER BY started_at `+dir.order+" LIMIT 1",
		within.From.UnixMicro()+1, within.To.UnixMicro()+1, record.DefaultUpstream, upstream).Scan(&from, &to)
	return record.Span{From: time.UnixMicro(from).UTC(), To: time.UnixMicro(to).UTC()}, err
}
