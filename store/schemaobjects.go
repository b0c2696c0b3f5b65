package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// The rollups and the outbox are no part of the format, so no migration makes them. Each lists the
// tables, indexes and triggers that it needs, and starts afresh in a file that lacks any.

// A schemaObject is as sqlite_schema has it.
type schemaObject struct{ kind, name, sql string }

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func findSchema(ctx context.Context, from querier, where string) (found []schemaObject, err error) {
	rows, err := from.QueryContext(ctx,
		"SELECT type, name, sql FROM main.sqlite_schema WHERE sql NOT NULL AND ("+where+")")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var o schemaObject
		if err := rows.Scan(&o.kind, &o.name, &o.sql); err != nil {
			return nil, err
		}
		found = append(found, o)
	}
	return found, rows.Err()
}

func containsAll(found, wanted []schemaObject) bool {
	return !slices.ContainsFunc(wanted, func(o schemaObject) bool { return !slices.Contains(found, o) })
}

// replaceSchema drops some objects, and then creates others.
func replaceSchema(ctx context.Context, tx *sql.Tx, drop, create []schemaObject) error {
	var script strings.Builder
	for _, o := range drop {
		fmt.Fprintf(&script, "DROP %s IF EXISTS %q;\n", o.kind, o.name)
	}
	for _, o := range create {
		fmt.Fprintf(&script, "%s;\n", o.sql)
	}
	_, err := tx.ExecContext(ctx, script.String())
	return err
}
