package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// byIndex holds the planner to the indexes, for one transaction. Every read is written for one. Just after a
// host has sent its history the statistics know nothing of it, and each page would sort all of its rows.
const byIndex = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`

// A query is a SELECT with a ? for each argument.
type query struct {
	sql  string
	args []any
	// row is given each row while the connection is held, so it must not wait.
	row func(pgx.Rows) error
}

// read runs queries in one round trip.
func (p *pool) read(ctx context.Context, queries ...query) error {
	var batch pgx.Batch
	batch.Queue(byIndex)
	for _, q := range queries {
		args := make([]any, len(q.args))
		for i, arg := range q.args {
			args[i] = arg
			if text, ok := arg.(string); ok {
				args[i] = storable(text)
			}
		}
		batch.Queue(numbered(q.sql), args...).Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := q.row(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	}
	return p.explain(p.SendBatch(ctx, &batch).Close())
}

// numbered turns each ? into $1, $2 and so on.
func numbered(sql string) string {
	parts := strings.Split(sql, "?")
	for i := range parts[1:] {
		parts[i] += "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parts, "")
}

// scanning is a query whose one row goes into variables.
func scanning(sql string, args []any, into ...any) query {
	return query{sql: sql, args: args, row: func(rows pgx.Rows) error { return rows.Scan(into...) }}
}

// collecting is "SELECT <columns> FROM tacho.<from>", into a slice.
func collecting[T any, P schema.Row[T]](into *[]T, from string, args ...any) query {
	var current T
	fields := P(&current).Fields()
	return query{sql: selecting(fields, from), args: args, row: func(rows pgx.Rows) error {
		for i, value := range rows.RawValues() {
			setValue(&fields[i], value)
		}
		*into = append(*into, current)
		return nil
	}}
}

// packing is "SELECT <fields> FROM tacho.<from>", to be decoded once the connection is free.
func packing(into *packed, fields []record.Field, from string, args ...any) query {
	return query{sql: selecting(fields, from), args: args, row: func(rows pgx.Rows) error {
		into.add(rows.RawValues())
		return nil
	}}
}

func selecting(fields []record.Field, from string) string {
	return "SELECT " + columns(fields) + " FROM tacho." + from
}
