package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// columns quotes no name: SQLite would read that of a missing column as a string.
func columns(fields []record.Field) string { return strings.Join(schema.Names(fields), ", ") }

// scan calls visit with each row of "SELECT <columns> FROM <from>". It reuses
// one record, so visit must copy what it keeps. It holds a read transaction
// throughout, so visit must not wait; see pager.
func scan[T any, P schema.Row[T]](ctx context.Context, db *DB, visit func(*T) error, from string, args ...any) error {
	var current T
	return scanFields(ctx, db, P(&current).Fields(), func() error { return visit(&current) }, from, args...)
}

// scanFields reads each row into fields, and then calls visit.
func scanFields(
	ctx context.Context, db *DB, fields []record.Field, visit func() error, from string, args ...any,
) error {
	cells := make([]any, len(fields))
	for i := range fields {
		cells[i] = (*cell)(&fields[i])
	}
	rows, err := db.sql.QueryContext(ctx, "SELECT "+columns(fields)+" FROM "+from, args...)
	if err != nil {
		return db.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return fmt.Errorf("database %s: %w", db.path, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return db.explain(rows.Err())
}

// collect is scan into a slice.
func collect[T any, P schema.Row[T]](ctx context.Context, db *DB, into *[]T, from string, args ...any) error {
	return scan[T, P](ctx, db, func(t *T) error {
		*into = append(*into, *t)
		return nil
	}, from, args...)
}

// An inserter adds rows to one table, skipping those whose key is taken.
type inserter[T any] struct {
	stmt    *sql.Stmt
	current *T
	fields  []record.Field
	args    []any
}

// newInserter prepares a statement that lasts as long as tx.
func newInserter[T any, P schema.Row[T]](ctx context.Context, tx *sql.Tx, table string) (*inserter[T], error) {
	in := &inserter[T]{current: new(T)}
	in.fields = P(in.current).Fields()
	in.args = make([]any, len(in.fields))
	var err error
	in.stmt, err = tx.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT DO NOTHING",
		table, columns(in.fields), repeated("?", len(in.fields))))
	return in, err
}

// repeated is a list of n items in SQL.
func repeated(item string, n int) string { return strings.Join(slices.Repeat([]string{item}, n), ", ") }

func (in *inserter[T]) add(ctx context.Context, t *T) (added bool, err error) {
	*in.current = *t
	for i := range in.fields {
		// Most values are those of the row before, and a new one is an allocation.
		if c := (*cell)(&in.fields[i]); !c.holds(in.args[i]) {
			in.args[i] = c.value()
		}
	}
	result, err := in.stmt.ExecContext(ctx, in.args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func insert[T any, P schema.Row[T]](ctx context.Context, tx *sql.Tx, table string, rows ...*T) error {
	if len(rows) == 0 {
		return nil
	}
	in, err := newInserter[T, P](ctx, tx, table)
	for i := 0; err == nil && i < len(rows); i++ {
		_, err = in.add(ctx, rows[i])
	}
	return err
}

// A cell converts between a field and SQLite's value for it.
type cell record.Field

func (c *cell) known() bool {
	return c.Time != nil || c.Text != nil && *c.Text != "" || c.Int != nil && c.Int.Known ||
		c.Real != nil && c.Real.Known || c.Bool != nil && c.Bool.Known
}

// equals compares two rows' cells of one column.
func (c *cell) equals(other *cell) bool {
	switch {
	case c.Text != nil:
		return *c.Text == *other.Text
	case c.Int != nil:
		return *c.Int == *other.Int
	case c.Real != nil:
		return *c.Real == *other.Real
	case c.Bool != nil:
		return *c.Bool == *other.Bool
	}
	return c.Time.Equal(*other.Time)
}

// holds reports whether v is the cell's text or integer.
func (c *cell) holds(v any) bool {
	switch v := v.(type) {
	case string:
		return *c.Text == v
	case int64:
		return c.Int != nil && *c.Int == record.Some(v)
	}
	return false
}

func (c *cell) value() any {
	switch {
	case !c.known():
		return nil
	case c.Time != nil:
		return c.Time.UnixMicro()
	case c.Text != nil:
		return *c.Text
	case c.Int != nil:
		return c.Int.V
	case c.Real != nil:
		return c.Real.V
	}
	return c.Bool.V
}

// Scan reads a value of the wrong type, which only an edit by hand can put
// there, as unknown.
func (c *cell) Scan(src any) error {
	n, isInt := src.(int64)
	switch {
	case c.Int != nil:
		*c.Int = record.Opt[int64]{V: n, Known: isInt}
	case c.Text != nil:
		*c.Text, _ = src.(string)
	case c.Real != nil:
		c.Real.V, c.Real.Known = src.(float64)
	case c.Bool != nil:
		*c.Bool = record.Opt[bool]{V: n != 0, Known: isInt}
	case c.Time != nil:
		*c.Time = time.UnixMicro(n).UTC()
	}
	return nil
}

// query calls read on each row of a result that is no record.
func (db *DB) query(ctx context.Context, read func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.sql.QueryContext(ctx, query, args...)
	if err != nil {
		return db.explain(err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		err = read(rows)
	}
	return db.explain(errors.Join(err, rows.Err()))
}

// queryColumn returns the values of a result that has one column.
func queryColumn[T string | []byte](ctx context.Context, db *DB, query string, args ...any) (values []T, err error) {
	err = db.query(ctx, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, query, args...)
	return values, err
}
