package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// standInViews returns statements that make a file of an older version read as if it
// had had all the steps. They hide each table that lacks a column behind a temporary
// view, in which that column has its default. A table that is missing is empty.
//
// This holds as long as migrations only add tables, columns and indexes.
func standInViews(ctx context.Context, steps []string, version int) (string, error) {
	old, err := schemaAfter(ctx, steps[:version])
	if err != nil {
		return "", err
	}
	current, err := schemaAfter(ctx, steps)
	if err != nil {
		return "", err
	}
	var views strings.Builder
	for table, wanted := range current {
		present := old[table]
		if len(present) == len(wanted) {
			continue
		}
		selected := make([]string, len(wanted))
		for i, column := range wanted {
			value := column.byDefault
			if slices.Contains(present, column) {
				value = column.name
			}
			selected[i] = value + " AS " + column.name
		}
		from := "FROM main." + table
		if present == nil {
			from = "WHERE false"
		}
		fmt.Fprintf(&views, "CREATE TEMP VIEW %s AS SELECT %s %s;", table, strings.Join(selected, ", "), from)
	}
	return views.String(), nil
}

// A schemaColumn's fields are SQL.
type schemaColumn struct{ name, byDefault string }

// schemaAfter returns the columns of each table, with the rowid where there is one.
func schemaAfter(ctx context.Context, steps []string) (map[string][]schemaColumn, error) {
	db, err := scratchDB(ctx, ":memory:", steps)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	schema := map[string][]schemaColumn{}
	err = db.query(ctx, func(rows *sql.Rows) error {
		var table string
		var column schemaColumn
		err := rows.Scan(&table, &column.name, &column.byDefault)
		schema[table] = append(schema[table], column)
		return err
	}, `WITH tables AS (SELECT name, wr FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*')
		SELECT tables.name, format('"%w"', c.name), coalesce(c.dflt_value, 'NULL')
		FROM tables, pragma_table_xinfo(tables.name) AS c
		UNION ALL SELECT name, 'rowid', 'NULL' FROM tables WHERE NOT wr`)
	return schema, err
}

// scratchDB returns a database that lasts as long as its one connection.
func scratchDB(ctx context.Context, name string, steps []string) (*DB, error) {
	pool, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(1)
	db := &DB{sql: pool, path: "in temporary storage"}
	for _, step := range steps {
		if _, err := pool.ExecContext(ctx, step); err != nil {
			db.Close()
			return nil, db.explain(err)
		}
	}
	return db, nil
}
