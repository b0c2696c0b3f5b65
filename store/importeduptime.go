package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"tacho/internal/interval"
	"tacho/store/internal/silence"
	"tacho/store/record"
)

// maxSeam is [silence.Longest] between two imports. Nothing says that the server was watched
// then, so only what is plainly one log in two pieces is joined.
const maxSeam = time.Hour

// stretches are, for each upstream, the spans that count as observed, in order.
type stretches map[string][]record.Span

// add takes an upstream's spans in order of their starts, and bridges a silence up to that long.
func (s stretches) add(upstream string, span record.Span, bridged time.Duration) {
	spans := s[upstream]
	if last := len(spans) - 1; last >= 0 && span.From.Sub(spans[last].To) <= bridged {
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
	if err := joinRuns(ctx, tx, "main", "SELECT * FROM main.uptime", silence.Longest); err != nil {
		return err
	}
	const both = `SELECT upstream, from_at, to_at FROM main.uptime
		UNION ALL SELECT upstream, from_at, to_at FROM target.uptime WHERE run GLOB 'import *'`
	return joinRuns(ctx, tx, "target", both, maxSeam)
}

// joinRuns replaces a schema's imported runs by those of a query, joined.
func joinRuns(ctx context.Context, tx *sql.Tx, schema, runs string, bridged time.Duration) error {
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
		joined.add(upstream, record.Span{From: time.UnixMicro(from), To: time.UnixMicro(to)}, bridged)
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
	pieces, err := silence.Split(ctx, unbroken, db.probeRequest)
	if err != nil {
		return nil, err
	}
	for _, piece := range pieces {
		if !piece.To.Before(span.From) && piece.From.Before(span.To) {
			runs = append(runs, piece)
		}
	}
	return runs, nil
}

// probeRequest is a [silence.Finder].
func (db *DB) probeRequest(ctx context.Context, p silence.Probe) (_ record.Span, found bool, _ error) {
	dir := oldestFirst()
	if p.Latest {
		dir = newestFirst()
	}
	var request interval.Interval
	err := db.sql.QueryRowContext(ctx, `
		SELECT CAST(started_at AS INTEGER), CAST(started_at + latency_ms * 1000 AS INTEGER)
		FROM requests WHERE started_at >= ? AND started_at < ? AND coalesce(upstream, ?) = ?
		ORDER BY started_at `+dir.order+" LIMIT 1",
		p.Within.From.UnixMicro()+1, p.Within.To.UnixMicro()+1, record.DefaultUpstream, p.Upstream,
	).Scan(&request.From, &request.To)
	if errors.Is(err, sql.ErrNoRows) {
		return record.Span{}, false, nil
	}
	return request.Span(), err == nil, db.explain(err)
}
