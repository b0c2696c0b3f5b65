package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"tacho/internal/interval"
	"tacho/store/internal/roller"
	"tacho/store/record"
	"tacho/store/rollup"
)

// Rollups are a cache, and so no part of the format: a table that is missing or of another
// version is made anew, and readers meanwhile do without.
//
// A stored rollup is never out of date. Triggers delete it in the transaction that changes
// one of its rows, whichever program does that.

func rollupSchema() []schemaObject {
	objects := []schemaObject{
		{kind: "table", name: "rollups", sql: fmt.Sprintf(`CREATE TABLE rollups ( -- version %d
    width   INTEGER NOT NULL,
    to_at   INTEGER NOT NULL,
    claim   TEXT, -- who is making it; NULL once it is made
    main    BLOB,
    detail  BLOB
)`, rollup.Version)},
		{kind: "index", name: "rollups_by_tier", sql: "CREATE UNIQUE INDEX rollups_by_tier ON rollups (width, to_at)"},
		{kind: "index", name: "rollups_by_end", sql: "CREATE INDEX rollups_by_end ON rollups (to_at, width, claim)"},
	}
	requestEnd := fmt.Sprintf("ROW.started_at + max(ROW.latency_ms, 0) * 1000 + %d", rollup.Afterglow.Microseconds())
	objects = append(objects, invalidation("requests", "ROW.started_at", requestEnd)...)
	return append(objects, invalidation("gpu_samples", "ROW.from_at", "ROW.to_at")...)
}

// invalidation returns the triggers on a table whose ROW bears on the time between two expressions.
func invalidation(table, from, to string) (triggers []schemaObject) {
	var deletes string
	for _, tier := range []time.Duration{rollup.Slot, rollup.Hour, rollup.Day} {
		deletes += fmt.Sprintf("    DELETE FROM rollups WHERE width = %d AND to_at > %s AND to_at <= %s + %[1]d;\n",
			tier.Microseconds(), from, to)
	}
	for _, change := range []struct{ event, row string }{
		{event: "INSERT", row: "NEW"},
		{event: "DELETE", row: "OLD"},
		{event: "UPDATE", row: "NEW"},
		{event: "UPDATE", row: "OLD"},
	} {
		name := strings.ToLower(fmt.Sprintf("rollups_%s_%s_%s", table, change.event, change.row))
		// Nearly every row is later than every rollup, and then costs one look at an index.
		text := fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s WHEN %s < (SELECT max(to_at) FROM rollups) BEGIN\n%sEND",
			name, change.event, table, from, deletes)
		text = strings.ReplaceAll(text, "ROW.", change.row+".")
		triggers = append(triggers, schemaObject{kind: "trigger", name: name, sql: text})
	}
	return triggers
}

// findRollupSchema returns what the file has, and whether that is all as it should be.
func findRollupSchema(ctx context.Context, from querier) (found []schemaObject, whole bool, err error) {
	// All that is found may be dropped, so a user's own table or view of a like name must not be.
	found, err = findSchema(ctx, from, "tbl_name = 'rollups' OR type = 'trigger' AND name GLOB 'rollups_*'")
	return found, err == nil && containsAll(found, rollupSchema()), err
}

// mendRollups starts the cache afresh unless its schema is whole.
func (db *DB) mendRollups(ctx context.Context) error {
	if _, whole, err := findRollupSchema(ctx, db.sql); whole || err != nil {
		return db.explain(err)
	}
	return db.update(ctx, func(tx *sql.Tx) error {
		found, whole, err := findRollupSchema(ctx, tx)
		if whole || err != nil {
			return err
		}
		return replaceSchema(ctx, tx, found, rollupSchema())
	})
}

// Rolled lists the spans within span that have a rollup.
func (db *DB) Rolled(ctx context.Context, span record.Span) (spans []record.Span, err error) {
	if _, whole, err := findRollupSchema(ctx, db.sql); !whole || err != nil {
		return nil, db.explain(err)
	}
	err = db.query(ctx, func(rows *sql.Rows) error {
		var from, to int64
		err := rows.Scan(&from, &to)
		spans = append(spans, interval.Interval{From: from, To: to}.Span())
		return err
	}, `SELECT CAST(to_at - width AS INTEGER), CAST(to_at AS INTEGER) FROM rollups
		WHERE to_at > ?1 AND to_at <= ?2 AND to_at - width >= ?1 AND claim IS NULL`,
		span.From.UnixMicro(), span.To.UnixMicro())
	if damagedCache(err) {
		return nil, nil
	}
	return spans, err
}

// Rollup returns the rollup of a span that [DB.Rolled] has listed, or nil if it has gone
// since or is damaged.
func (db *DB) Rollup(ctx context.Context, span record.Span, detail bool) (*rollup.Rollup, error) {
	var stored rollup.Encoded
	err := db.sql.QueryRowContext(ctx, `SELECT CAST(main AS BLOB), CASE WHEN ? THEN CAST(detail AS BLOB) END
		FROM rollups WHERE width = ? AND to_at = ?`,
		detail, span.Duration().Microseconds(), span.To.UnixMicro()).Scan(&stored.Main, &stored.Detail)
	if err = db.explain(err); errors.Is(err, sql.ErrNoRows) || damagedCache(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return roller.Decode(db.codec(), stored, span, detail), nil
}

// damagedCache reports whether err is one that reading the rows instead may avoid.
func damagedCache(err error) bool {
	return errors.Is(err, ErrCorrupt) || errors.Is(err, errChanged) || schemaMismatch(err)
}

func (db *DB) codec() *rollup.Codec {
	db.codecOnce.Do(func() { db.rollupCodec = rollup.NewCodec() })
	return db.rollupCodec
}
