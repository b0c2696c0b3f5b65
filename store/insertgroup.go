package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tacho/store/record"
)

// groupSize is the number of requests that go into one statement, when there are that many.
const groupSize = 32

// A groupInserter adds requests groupSize at a time, and binds the values that they share only once.
// Starting a statement and binding its values cost as much as storing a row.
type groupInserter struct {
	stmt *sql.Stmt
	// current is the request whose fields shared and own point to.
	current     record.Request
	shared, own []record.Field
	args        []any
}

// newGroupInserter prepares a statement for groups taken from all. It lasts as long as tx.
func newGroupInserter(ctx context.Context, tx *sql.Tx, all []*record.Request) (*groupInserter, error) {
	in := &groupInserter{}
	fields := in.current.Fields()
	first := all[0].Fields()
	differs := make([]bool, len(fields))
	for _, r := range all {
		in.current = *r
		for i := range fields {
			differs[i] = differs[i] || !(*cell)(&fields[i]).equals((*cell)(&first[i]))
		}
	}
	for i, f := range fields {
		// VALUES needs a column, even if a request has come that many times.
		if f.Text == &in.current.ID || differs[i] {
			in.own = append(in.own, f)
		} else if (*cell)(&f).known() { // a column that is left out is NULL
			in.shared = append(in.shared, f)
		}
	}
	selected := strings.Repeat("?, ", len(in.shared)) + "*"
	rows := repeated("("+repeated("?", len(in.own))+")", groupSize)
	var err error
	// Without a WHERE, SQLite would take the ON for a join's.
	in.stmt, err = tx.PrepareContext(ctx, fmt.Sprintf(
		"INSERT INTO requests (%s) SELECT %s FROM (VALUES %s) WHERE true ON CONFLICT DO NOTHING",
		columns(slices.Concat(in.shared, in.own)), selected, rows))
	return in, err
}

// add stores the whole group but for the ids that are taken, or none of it.
func (in *groupInserter) add(ctx context.Context, group []*record.Request) error {
	in.args = in.args[:0]
	in.bind(in.shared)
	for _, r := range group {
		in.current = *r
		in.bind(in.own)
	}
	_, err := in.stmt.ExecContext(ctx, in.args...)
	return err
}

func (in *groupInserter) bind(fields []record.Field) {
	for i := range fields {
		in.args = append(in.args, (*cell)(&fields[i]).value())
	}
}
